// Clang gives a captured variable the alignment of its declaration. That of a reference is a
// pointer's, whatever it refers to, and a lambda's copy has only its type's. So such a name
// becomes `*+&name`, which emits no instruction and is aligned as its type is.

#include "alignment.h"

#include "nodes.h"

#include "clang/AST/ExprCXX.h"

using namespace clang;

namespace {

// A lambda counts as a function.
const DeclContext *function_around(const DeclContext *scope) {
  return isa<CapturedDecl>(scope) ? function_around(scope->getParent()) : scope;
}

class Realigner {
  ASTContext &context;
  const DeclContext *function;

  bool may_be_less_aligned(const Stmt *statement) const {
    auto *name = dyn_cast_if_present<DeclRefExpr>(statement);
    auto *variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
    return variable && name->refersToEnclosingVariableOrCapture() && !name->isNonOdrUse() &&
           (variable->getType()->isReferenceType() || function_around(variable->getDeclContext()) != function);
  }

  Expr *through_pointer(Expr *name) const {
    auto apply = [&](UnaryOperatorKind kind, Expr *operand, QualType type, ExprValueKind value) {
      return UnaryOperator::Create(context, operand, kind, type, value, OK_Ordinary, name->getExprLoc(), false, {});
    };
    Expr *address = address_of(context, name);
    return apply(UO_Deref, apply(UO_Plus, address, address->getType(), VK_PRValue), name->getType(), VK_LValue);
  }

  // A function may be visited twice.
  static bool is_done(const Stmt *statement) {
    auto *plus = dyn_cast<UnaryOperator>(statement);
    auto *address = plus && plus->getOpcode() == UO_Plus ? dyn_cast<UnaryOperator>(plus->getSubExpr()) : nullptr;
    return address && address->getOpcode() == UO_AddrOf && isa<DeclRefExpr>(address->getSubExpr());
  }

public:
  Realigner(ASTContext &context, const DeclContext *function) : context(context), function(function) {}

  void visit(Stmt *statement) const {
    if (!statement || is_done(statement))
      return;
    // The array that is copied is no child, and has no setter.
    if (auto *copy = dyn_cast<ArrayInitLoopExpr>(statement)) {
      OpaqueValueExpr *array = copy->getCommonExpr();
      Expr *source = array->getSourceExpr();
      if (may_be_less_aligned(source))
        new (array) OpaqueValueExpr(source->getExprLoc(), source->getType(), VK_LValue, OK_Ordinary, through_pointer(source));
      else
        visit(source);
    }
    auto *lambda = dyn_cast<LambdaExpr>(statement);
    for (Stmt *&child : statement->children())
      if (may_be_less_aligned(child))
        child = through_pointer(cast<Expr>(child));
      else if (!lambda || child != lambda->getBody())
        visit(child);
  }
};

} // namespace

void align_captures_by_type(ASTContext &context, CapturedStmt &region) {
  Realigner(context, function_around(region.getCapturedDecl())).visit(region.getCapturedStmt());
}
