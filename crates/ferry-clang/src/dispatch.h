// Shows the import which call a `dispatch` construct means. lib.rs documents the markers.

#pragma once

namespace clang {
class ASTContext;
class CallExpr;
class Stmt;
} // namespace clang

void mark_dispatched_call(clang::ASTContext &context, clang::CallExpr &marker, clang::Stmt *statement);
