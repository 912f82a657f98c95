// Finds the mapper that applies to a type at a place, as C++ would find a function.

#pragma once

#include "clang/AST/Type.h"

#include <vector>

namespace clang {
class Sema;
} // namespace clang

// Where a type is mapped.
struct Site {
  clang::DeclContext *scope = nullptr;
  clang::SourceLocation place;
  // What the mapper's name is qualified with.
  clang::DeclContext *qualifier = nullptr;
};

struct Mapper {
  clang::FunctionDecl *function = nullptr;
  // For one of a block, the number that its declaration was given, and the function that holds it.
  unsigned number = 0;
  clang::FunctionDecl *owner = nullptr;

  explicit operator bool() const { return function || number; }
};

// A declaration in a block, which no `DeclContext` can look up: a mapper, or a `using` directive.
struct BlockDeclaration {
  clang::DeclContext *function;
  clang::SourceRange reach;
  clang::DeclContext *nominated = nullptr;
  llvm::StringRef name = {};
  clang::QualType type = {};
  unsigned number = 0;
};

struct Mappers {
  // Within a function, in the order of the text.
  std::vector<BlockDeclaration> in_blocks;

  // The type is canonical and unqualified.
  Mapper find(clang::Sema &sema, llvm::StringRef name, clang::QualType type, Site site) const;
};
