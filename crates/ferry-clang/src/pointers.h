// Keeps Clang from folding a `const` pointer into the address of the static variable that it points to.

#pragma once

namespace clang {
class Decl;
} // namespace clang

// A kernel must read such a pointer, or a lambda's copy of it, to get the device's address.
void load_constant_pointers(clang::Decl *declaration);
