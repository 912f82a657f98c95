// The references in a type, and the pointers that the lambdas in it have captured.

#pragma once

#include "clang/AST/Type.h"

#include <vector>

struct Slot {
  enum Kind { CapturedPointer, CapturedReference, CapturedThis, ReferenceMember, LambdaInUnion };

  uint64_t offset;
  Kind kind;
  clang::QualType referent;
  // Where the closure keeps the bounds of a variable-length referent.
  std::vector<uint64_t> bounds;
  // Where the flags are of each `std::optional` that it lies in.
  std::vector<uint64_t> flags = {};
};

std::vector<Slot> slots_of(clang::ASTContext &context, clang::QualType type, bool is_captured);

bool is_closure(clang::QualType type);
bool is_constant_closure(clang::QualType type);
