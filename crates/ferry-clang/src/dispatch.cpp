#include "dispatch.h"

#include "nodes.h"

#include "clang/AST/ExprCXX.h"

using namespace clang;

namespace {

enum Operand { Callee, ArgumentMarker, FirstDevicePointer = 6 };

Expr *as_written(Expr *expression) { return expression->IgnoreUnlessSpelledInSource()->IgnoreParenCasts(); }

// In `call;` or `variable = call;`.
CallExpr *target_call(Stmt *statement) {
  if (auto *block = dyn_cast<CompoundStmt>(statement))
    return block->body_empty() ? nullptr : target_call(block->body_back());
  Expr *expression = isa<Expr>(statement) ? as_written(cast<Expr>(statement)) : nullptr;
  if (auto *assignment = dyn_cast_if_present<BinaryOperator>(expression); assignment && assignment->isAssignmentOp())
    return target_call(assignment->getRHS());
  if (auto *assignment = dyn_cast_if_present<CXXOperatorCallExpr>(expression); assignment && assignment->isAssignmentOp())
    return target_call(assignment->getArg(1));
  return dyn_cast_if_present<CallExpr>(expression);
}

// Another call of the same function that is not among this one's arguments.
const CallExpr *rival(const Stmt *statement, const CallExpr *call) {
  if (!statement || statement == call)
    return nullptr;
  if (auto *other = dyn_cast<CallExpr>(statement); other && other->getDirectCallee() == call->getDirectCallee())
    return other;
  for (const Stmt *child : statement->children())
    if (const CallExpr *found = rival(child, call))
      return found;
  return nullptr;
}

} // namespace

void mark_dispatched_call(ASTContext &context, CallExpr &marker, Stmt *statement) {
  CallExpr *call = target_call(statement);
  FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
  // A function may be visited twice.
  if (!callee || isa<DeclRefExpr>(marker.getArg(Callee)->IgnoreParenCasts()))
    return;
  if (const CallExpr *other = rival(statement, call)) {
    DiagnosticsEngine &diagnostics = context.getDiagnostics();
    diagnostics.Report(other->getExprLoc(),
                       diagnostics.getCustomDiagID(DiagnosticsEngine::Error,
                                                   "Ferry can't dispatch a function that the left side calls too"));
  }
  SourceLocation place = call->getExprLoc();
  Expr *name = DeclRefExpr::Create(context, {}, {}, callee, false, place, callee->getType(), VK_LValue);
  Expr *address = ImplicitCastExpr::Create(context, context.getPointerType(callee->getType()), CK_FunctionToPointerDecay,
                                           name, nullptr, VK_PRValue, {});
  marker.setArg(Callee, cast_pointer(context, address, context.VoidPtrTy));

  unsigned first = isa<CXXOperatorCallExpr>(call) && isa<CXXMethodDecl>(callee);
  for (unsigned index = first; index < call->getNumArgs(); index++) {
    Expr *argument = call->getArg(index);
    if (!argument->isPRValue() || !argument->getType()->isPointerType())
      continue;
    const Decl *variable = as_written(argument)->getReferencedDeclOfCallee();
    bool is_listed = llvm::any_of(llvm::drop_begin(marker.arguments(), FirstDevicePointer), [&](Expr *listed) {
      return variable && as_written(listed)->getReferencedDeclOfCallee() == variable;
    });
    auto number = [&](unsigned value) { return IntegerLiteral::Create(context, {32, value}, context.IntTy, place); };
    Expr *operands[] = {cast_pointer(context, argument, context.VoidPtrTy), number(index - first), number(is_listed)};
    Expr *marked = CallExpr::Create(context, marker.getArg(ArgumentMarker), operands, context.VoidPtrTy, VK_PRValue, place, {});
    call->setArg(index, cast_pointer(context, marked, argument->getType()));
  }
}
