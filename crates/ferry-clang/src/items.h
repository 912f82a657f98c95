// Finds the pointers that a list item is reached through. lib.rs documents the markers.

#pragma once

namespace clang {
class ASTContext;
class CallExpr;
} // namespace clang

void find_base_pointer(clang::ASTContext &context, clang::CallExpr &marker);
void find_reference_slot(clang::ASTContext &context, clang::CallExpr &marker);
