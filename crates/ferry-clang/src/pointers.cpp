#include "pointers.h"

#include "nodes.h"

#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace {

class Loads : public DynamicRecursiveASTVisitor {
  ASTContext &context;
  // Elsewhere, a device function sees the device's own copy of a static pointer.
  bool is_in_region = false;

  // A device has its own copy of a constant, so that address may stay folded.
  bool points_to_variable(const DeclRefExpr &pointer) {
    Expr::EvalResult result;
    auto *own = dyn_cast<VarDecl>(pointer.getDecl());
    if (!own || !(is_in_region || own->hasLocalStorage()) || !pointer.EvaluateAsRValue(result, context) || !result.Val.isLValue())
      return false;
    auto *target = dyn_cast_if_present<VarDecl>(result.Val.getLValueBase().dyn_cast<const ValueDecl *>());
    const VarDecl *defined = target ? target->getInitializingDeclaration() : nullptr;
    return target && !(target->getType().isConstant(context) && defined && defined->hasInit() &&
                       defined->getInit()->isConstantInitializer(context, false));
  }

public:
  explicit Loads(ASTContext &context) : context(context) { ShouldWalkTypesOfTypeLocs = false; }

  bool TraverseDecl(Decl *declaration) override {
    return !declaration || declaration->isTemplated() || context.getSourceManager().isInSystemHeader(declaration->getLocation()) ||
           DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool TraverseLambdaExpr(LambdaExpr *lambda) override {
    for (Expr *capture : lambda->capture_inits())
      TraverseStmt(capture);
    return lambda->isGenericLambda() || TraverseStmt(lambda->getBody());
  }

  bool TraverseCapturedStmt(CapturedStmt *region) override {
    llvm::SaveAndRestore inside(is_in_region, true);
    return DynamicRecursiveASTVisitor::TraverseCapturedStmt(region);
  }

  // Clang folds `p`, but not `*&p`.
  bool VisitImplicitCastExpr(ImplicitCastExpr *load) override {
    auto *name = dyn_cast<DeclRefExpr>(load->getSubExpr()->IgnoreParens());
    if (load->getCastKind() == CK_LValueToRValue && name && name->getType()->isPointerType() && name->getType().isConstQualified() &&
        !name->isNonOdrUse() && points_to_variable(*name))
      load->setSubExpr(UnaryOperator::Create(context, address_of(context, name), UO_Deref, name->getType(), VK_LValue, OK_Ordinary,
                                             name->getExprLoc(), false, {}));
    return true;
  }
};

} // namespace

void load_constant_pointers(Decl *declaration) { Loads(declaration->getASTContext()).TraverseDecl(declaration); }
