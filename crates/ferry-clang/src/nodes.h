// Expressions that Ferry adds to Clang's tree.

#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"

// It is explicit, so that it survives if a template is instantiated from this node.
inline clang::Expr *cast_pointer(clang::ASTContext &context, clang::Expr *pointer, clang::QualType type) {
  clang::SourceLocation place = pointer->getExprLoc();
  return clang::CStyleCastExpr::Create(context, type, clang::VK_PRValue, clang::CK_BitCast, pointer, nullptr, {},
                                       context.getTrivialTypeSourceInfo(type, place), place, place);
}

inline clang::Expr *address_of(clang::ASTContext &context, clang::Expr *lvalue) {
  return clang::UnaryOperator::Create(context, lvalue, clang::UO_AddrOf, context.getPointerType(lvalue->getType()),
                                      clang::VK_PRValue, clang::OK_Ordinary, lvalue->getExprLoc(), false, {});
}
