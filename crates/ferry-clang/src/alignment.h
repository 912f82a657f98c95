// Corrects the alignment that Clang assumes of what a captured statement names.

#pragma once

namespace clang {
class ASTContext;
class CapturedStmt;
} // namespace clang

void align_captures_by_type(clang::ASTContext &context, clang::CapturedStmt &region);
