// The references in a type, and the pointers that the lambdas in it have captured.

#pragma once

#include "clang/AST/Type.h"

#include <vector>

// A local variable, or the copy that a lambda has of it.
struct Local {
  const clang::ValueDecl *declaration = nullptr;
  const clang::CXXRecordDecl *copier = nullptr;

  // The one that the variable's name means in a scope.
  static Local seen_from(const clang::DeclContext *scope, const clang::ValueDecl *declaration);
};

struct Slot {
  enum Kind { CapturedPointer, CapturedReference, CapturedThis, ReferenceMember, LambdaInUnion };

  uint64_t offset;
  Kind kind;
  clang::QualType referent;
  // Where the closure keeps the bounds of a variable-length referent.
  std::vector<uint64_t> bounds;
  // Where the flags are of each `std::optional` that it lies in.
  std::vector<uint64_t> flags = {};
  // What a `CapturedReference` names.
  Local variable = {};
};

std::vector<Slot> slots_of(clang::ASTContext &context, clang::QualType type, bool is_captured);

// Whether a lambda in an object of this type, or in what that refers to, has captured the variable by reference.
bool captures_by_reference(clang::ASTContext &context, clang::QualType type, Local variable);

bool is_closure(clang::QualType type);
bool is_constant_closure(clang::QualType type);
