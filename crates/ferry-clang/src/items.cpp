#include "items.h"

#include "nodes.h"

#include "clang/AST/ExprCXX.h"
#include "clang/Basic/Builtins.h"

using namespace clang;

namespace {

enum Operand { Address, Answer };

const FieldDecl *field_of(const MemberExpr *member) {
  return member ? dyn_cast<FieldDecl>(member->getMemberDecl()) : nullptr;
}

// The pointer variable from whose value an lvalue, or another pointer, is computed.
Expr *base_pointer(Expr *expression) {
  expression = expression->IgnoreParens();
  if (auto *conversion = dyn_cast<CastExpr>(expression)) {
    Expr *operand = conversion->getSubExpr();
    if (conversion->getCastKind() == CK_LValueToRValue)
      return operand->isLValue() && operand->getType()->isPointerType() ? operand : nullptr;
    bool stays = llvm::is_contained({CK_NoOp, CK_BitCast, CK_LValueBitCast, CK_ArrayToPointerDecay, CK_DerivedToBase,
                                     CK_UncheckedDerivedToBase, CK_BaseToDerived},
                                    conversion->getCastKind());
    return stays ? base_pointer(operand) : nullptr;
  }
  if (auto *element = dyn_cast<ArraySubscriptExpr>(expression))
    return base_pointer(element->getBase());
  if (auto *member = dyn_cast<MemberExpr>(expression); const FieldDecl *field = field_of(member))
    return field->getType()->isReferenceType() ? nullptr : base_pointer(member->getBase());
  if (auto *unary = dyn_cast<UnaryOperator>(expression))
    return llvm::is_contained({UO_Deref, UO_AddrOf}, unary->getOpcode()) ? base_pointer(unary->getSubExpr()) : nullptr;
  if (auto *binary = dyn_cast<BinaryOperator>(expression); binary && (binary->isAdditiveOp() || binary->isPtrMemOp()))
    return base_pointer(binary->getRHS()->getType()->isPointerType() ? binary->getRHS() : binary->getLHS());
  return nullptr;
}

// The lvalue whose address a marker is given, unless an earlier visit has answered.
Expr *question(CallExpr &marker) {
  auto *answer = dyn_cast<IntegerLiteral>(marker.getArg(Answer)->IgnoreParenImpCasts());
  auto *address = dyn_cast<CallExpr>(marker.getArg(Address)->IgnoreParenCasts());
  bool is_open = answer && answer->getValue() == 0 && address && address->getBuiltinCallee() == Builtin::BI__builtin_addressof;
  return is_open ? address->getArg(0)->IgnoreParens() : nullptr;
}

void answer(ASTContext &context, CallExpr &marker, Expr *pointer, uint64_t offset) {
  QualType index = marker.getArg(Answer)->getType();
  marker.setArg(Address, cast_pointer(context, pointer, marker.getArg(Address)->getType()));
  marker.setArg(Answer, IntegerLiteral::Create(context, {context.getIntWidth(index), offset + 1}, index, marker.getExprLoc()));
}

} // namespace

void find_base_pointer(ASTContext &context, CallExpr &marker) {
  if (Expr *item = question(marker); Expr *pointer = item ? base_pointer(item) : nullptr)
    answer(context, marker, address_of(context, pointer), 0);
}

void find_reference_slot(ASTContext &context, CallExpr &marker) {
  auto *member = dyn_cast_if_present<MemberExpr>(question(marker));
  const FieldDecl *field = field_of(member);
  if (!field || !field->getType()->isReferenceType() || !(member->isArrow() || member->getBase()->isLValue()))
    return;
  Expr *holder = member->isArrow() ? member->getBase() : address_of(context, member->getBase());
  answer(context, marker, holder, context.getFieldOffset(field) / 8);
}
