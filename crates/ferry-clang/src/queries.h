// What Ferry asks of Clang's tree after instantiation. lib.rs documents the questions and answers.

#pragma once

#include "clang/AST/ASTConsumer.h"
#include "llvm/ADT/ArrayRef.h"

namespace clang {
class CodeGenerator;
class CompilerInstance;
} // namespace clang

struct Counterpart {
  size_t function;
  size_t counterpart;
  size_t appended;
  enum Pairing : uint8_t { ByName, Declared, IfRedeclared, Called } pairing;
};

// Both consumers must come before Clang's own. The generator is null if no code is made.
std::unique_ptr<clang::ASTConsumer> describe_types(clang::CompilerInstance &, clang::CodeGenerator *);
std::unique_ptr<clang::ASTConsumer> emit_counterparts(clang::CompilerInstance &, clang::CodeGenerator *,
                                                      llvm::ArrayRef<Counterpart>);

// Visits declarations and the instances of templates, but no statement.
void for_each_declaration(clang::Decl *declaration, llvm::function_ref<void(clang::Decl *)> visit);
