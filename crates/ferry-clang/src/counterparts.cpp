// For each instance of a function that the program uses, emits the same instance of another.

#include "queries.h"

#include "clang/AST/Attr.h"
#include "clang/AST/CXXInheritance.h"
#include "clang/AST/DeclFriend.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/AST/RecordLayout.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/Template.h"
#include "clang/Sema/TemplateDeduction.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace clang;

void for_each_declaration(Decl *declaration, llvm::function_ref<void(Decl *)> visit) {
  if (auto *befriending = dyn_cast<FriendDecl>(declaration))
    declaration = befriending->getFriendDecl();
  if (!declaration)
    return;
  visit(declaration);
  if (auto *function = dyn_cast<FunctionTemplateDecl>(declaration); function && function->isCanonicalDecl())
    for (FunctionDecl *instance : function->specializations())
      for_each_declaration(instance, visit);
  if (auto *record = dyn_cast<ClassTemplateDecl>(declaration); record && record->isCanonicalDecl())
    for (ClassTemplateSpecializationDecl *instance : record->specializations())
      if (instance->getSpecializationKind() == TSK_ImplicitInstantiation)
        for_each_declaration(instance, visit);
  if (auto *scope = dyn_cast<DeclContext>(declaration))
    for (Decl *inner : scope->decls())
      for_each_declaration(inner, visit);
}

namespace {

// The declaration, as it was written, that a function or a function template is an instance of.
Decl *pattern_of(Decl *declaration) {
  if (auto *generic = dyn_cast<FunctionTemplateDecl>(declaration)) {
    FunctionTemplateDecl *outer = generic->getInstantiatedFromMemberTemplate();
    return outer ? pattern_of(outer) : generic->getTemplatedDecl();
  }
  auto *function = dyn_cast<FunctionDecl>(declaration);
  if (!function || function->getTemplateSpecializationKind() == TSK_ExplicitSpecialization)
    return declaration;
  if (FunctionTemplateDecl *generic = function->getPrimaryTemplate())
    return pattern_of(generic);
  FunctionDecl *member = function->getInstantiatedFromMemberFunction();
  return member ? pattern_of(member) : function;
}

class Counterparts : public ASTConsumer {
  CompilerInstance &compiler;
  CodeGenerator *generator;
  ArrayRef<Counterpart> requests;

  bool is_at(Decl *declaration, size_t offset) {
    return isa<FunctionDecl, FunctionTemplateDecl>(declaration) &&
           llvm::any_of(pattern_of(declaration)->redecls(), [&](Decl *written) {
             SourceLocation name = written->getLocation();
             return name.isValid() && compiler.getSourceManager().getFileOffset(name) == offset;
           });
  }

  // A member of the same instance of a class, or else the declaration itself.
  Decl *find_beside(FunctionDecl *function, size_t offset) {
    Decl *found = nullptr;
    auto visit = [&](Decl *it) { found = !found && is_at(it, offset) ? it : found; };
    DeclContext *scope = function->isCXXClassMember() ? function->getDeclContext() : function->getLexicalDeclContext();
    for (; scope && !found; scope = scope->getParent())
      for_each_declaration(cast<Decl>(scope), visit);
    return found;
  }

  // The type that a counterpart must have. Interop objects are `void *`.
  QualType wanted_type(FunctionDecl *function, size_t appended) {
    ASTContext &context = compiler.getASTContext();
    auto *type = function->getType()->getAs<FunctionProtoType>();
    if (!type || !appended)
      return function->getType();
    SmallVector<QualType> parameters(type->param_types());
    parameters.append(appended, context.VoidPtrTy);
    FunctionProtoType::ExtProtoInfo details = type->getExtProtoInfo();
    details.ExtParameterInfos = nullptr;
    return context.getFunctionType(type->getReturnType(), parameters, details);
  }

  bool has_parameters(FunctionDecl *function, QualType wanted) {
    auto *own = function->getType()->getAs<FunctionProtoType>(), *other = wanted->getAs<FunctionProtoType>();
    auto is_same = [&](QualType a, QualType b) {
      return compiler.getASTContext().typesAreCompatible(a.getUnqualifiedType(), b.getUnqualifiedType());
    };
    return !own || !other || llvm::equal(own->param_types(), other->param_types(), is_same);
  }

  // A call keeps its `this`, so a member of a base class will do only at the start of the object.
  bool takes_object(FunctionDecl *counterpart, FunctionDecl *function) {
    auto *own = dyn_cast<CXXMethodDecl>(counterpart), *base = dyn_cast<CXXMethodDecl>(function);
    if (!own || !base || own->isStatic() || base->isStatic() || declaresSameEntity(own->getParent(), base->getParent()))
      return true;
    CXXBasePaths paths;
    return base->getParent()->isDerivedFrom(own->getParent(), paths) &&
           llvm::all_of(paths.front(), [&](const CXXBasePathElement &step) {
             const ASTRecordLayout &layout = compiler.getASTContext().getASTRecordLayout(step.Class);
             return !step.Base->isVirtual() && layout.getBaseClassOffset(step.Base->getType()->getAsCXXRecordDecl()).isZero();
           });
  }

  // A function that can stand for `function`, made from a declaration.
  FunctionDecl *fit(Decl *declaration, FunctionDecl *function, QualType wanted) {
    Sema &sema = compiler.getSema();
    auto if_fits = [&](FunctionDecl *it) {
      ConstraintSatisfaction constraints;
      return it && has_parameters(it, wanted) &&
                     (!it->getTrailingRequiresClause() ||
                      (!sema.CheckFunctionConstraints(it, constraints) && constraints.IsSatisfied))
                 ? it
                 : nullptr;
    };
    auto *generic = dyn_cast<FunctionTemplateDecl>(declaration);
    if (!generic)
      return if_fits(dyn_cast<FunctionDecl>(declaration));
    // Not every template argument can be deduced from the function's type.
    const TemplateArgumentList *arguments = function->getTemplateSpecializationArgs();
    if (arguments && sema.TemplateParameterListsAreEqual(function->getPrimaryTemplate()->getTemplateParameters(),
                                                         generic->getTemplateParameters(), false,
                                                         Sema::TPL_TemplateMatch))
      if (FunctionDecl *it = if_fits(sema.InstantiateFunctionDeclaration(generic, arguments, function->getLocation())))
        return it;
    FunctionDecl *instance = nullptr;
    sema::TemplateDeductionInfo reason(function->getLocation());
    auto result = sema.DeduceTemplateArguments(generic, nullptr, wanted, instance, reason, true);
    return result == TemplateDeductionResult::Success ? instance : nullptr;
  }

  FunctionDecl *called_by(FunctionTemplateDecl *caller, FunctionDecl *function, QualType wanted) {
    ASTContext &context = compiler.getASTContext();
    SmallVector<TemplateArgument> arguments, types(wanted->castAs<FunctionProtoType>()->param_types());
    if (const TemplateArgumentList *own = function->getTemplateSpecializationArgs())
      llvm::append_range(arguments, own->asArray().take_front(caller->getTemplateParameters()->size() - 1));
    arguments.push_back(TemplateArgument::CreatePackCopy(context, types));
    Sema::SFINAETrap trap(compiler.getSema());
    FunctionDecl *instance = compiler.getSema().InstantiateFunctionDeclaration(
        caller, TemplateArgumentList::CreateCopy(context, arguments), function->getLocation());
    auto *result = instance ? instance->getReturnType()->getAs<DecltypeType>() : nullptr;
    auto *call = result ? dyn_cast<CallExpr>(result->getUnderlyingExpr()->IgnoreImplicit()) : nullptr;
    FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
    return callee && has_parameters(callee, wanted) ? callee : nullptr;
  }

  // Of two that take the same arguments, by the rules of overload resolution.
  bool is_better(FunctionDecl *one, FunctionDecl *other, FunctionDecl *function) {
    auto is_alike = [&](FunctionDecl *it) {
      auto *own = dyn_cast<CXXMethodDecl>(it), *base = dyn_cast<CXXMethodDecl>(function);
      return !own || !base ||
             (own->getMethodQualifiers() == base->getMethodQualifiers() && own->getRefQualifier() == base->getRefQualifier());
    };
    if (is_alike(one) != is_alike(other))
      return is_alike(one);
    FunctionTemplateDecl *first = one->getPrimaryTemplate(), *second = other->getPrimaryTemplate();
    if (first && second)
      return compiler.getSema().getMoreSpecializedTemplate(first, second, function->getLocation(), TPOC_Other, 0) == first;
    return first || second ? !first : compiler.getSema().getMoreConstrainedFunction(one, other) == one;
  }

  // Nothing if the request doesn't concern this function, and null if no counterpart fits.
  std::optional<FunctionDecl *> counterpart_of(FunctionDecl *function, const Counterpart &request) {
    Decl *found = find_beside(function, request.counterpart);
    if (!found)
      return nullptr;
    if (request.pairing == Counterpart::IfRedeclared &&
        compiler.getSema().IsOverload(cast<FunctionDecl>(pattern_of(found)), cast<FunctionDecl>(pattern_of(function)), false))
      return std::nullopt;
    QualType wanted = wanted_type(function, request.appended);
    if (request.pairing == Counterpart::Called)
      return called_by(cast<FunctionTemplateDecl>(found), function, wanted);
    if (request.pairing != Counterpart::ByName)
      return isa<FunctionDecl>(found) ? cast<FunctionDecl>(found) : fit(found, function, wanted);
    FunctionDecl *best = fit(found, function, wanted);
    if (compiler.getLangOpts().CPlusPlus)
      for (NamedDecl *other : llvm::to_vector(found->getDeclContext()->getRedeclContext()->lookup(cast<NamedDecl>(found)->getDeclName())))
        if (FunctionDecl *it = fit(other->getUnderlyingDecl(), function, wanted); it && it != function)
          best = !best || (!declaresSameEntity(it, best) && is_better(it, best, function)) ? it : best;
    return best;
  }

  void record(size_t request, FunctionDecl *function, FunctionDecl *counterpart) {
    llvm::Module &module = *generator->GetModule();
    llvm::Constant *number = llvm::ConstantInt::get(llvm::Type::getInt64Ty(module.getContext()), request);
    std::vector<llvm::Metadata *> operands{llvm::ConstantAsMetadata::get(number)};
    for (FunctionDecl *it : {function, counterpart})
      if (it)
        operands.push_back(llvm::ConstantAsMetadata::get(generator->GetAddrOfGlobal(it, false)));
    module.getOrInsertNamedMetadata("ferry.counterparts")->addOperand(llvm::MDNode::get(module.getContext(), operands));
  }

public:
  Counterparts(CompilerInstance &compiler, CodeGenerator *generator, ArrayRef<Counterpart> requests)
      : compiler(compiler), generator(generator), requests(requests) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    auto prepare = [&](Decl *declaration) {
      auto *function = dyn_cast<FunctionDecl>(declaration);
      for (const Counterpart &request : function ? requests : ArrayRef<Counterpart>()) {
        // Clang would emit `sqrt` as an intrinsic, and warn that a counterpart is unused.
        if (is_at(function, request.function))
          for (FunctionDecl *each : function->redecls())
            each->dropAttr<BuiltinAttr>();
        if (!function->isTemplateInstantiation() && is_at(function, request.counterpart))
          function->setIsUsed();
      }
    };
    for (Decl *declaration : requests.empty() ? DeclGroupRef() : group)
      for_each_declaration(declaration, prepare);
    return true;
  }

  void HandleTranslationUnit(ASTContext &context) override {
    Sema &sema = compiler.getSema();
    llvm::DenseSet<std::pair<size_t, FunctionDecl *>> seen;
    // A counterpart's own body may use more instances.
    while (generator && !requests.empty() && !compiler.getDiagnostics().hasErrorOccurred()) {
      std::vector<std::tuple<size_t, FunctionDecl *, std::optional<FunctionDecl *>>> found;
      for_each_declaration(context.getTranslationUnitDecl(), [&](Decl *declaration) {
        auto *function = dyn_cast<FunctionDecl>(declaration);
        if (!function || !function->isUsed(false) || function->isDependentContext() ||
            isa<CXXConstructorDecl, CXXDestructorDecl>(function))
          return;
        for (size_t index = 0; index < requests.size(); index++)
          if (is_at(function, requests[index].function) && seen.insert({index, function->getCanonicalDecl()}).second)
            found.emplace_back(index, function, nullptr);
      });
      if (found.empty())
        return;
      for (auto &[index, function, counterpart] : found)
        if ((counterpart = counterpart_of(function, requests[index])) && *counterpart) {
          if (takes_object(*counterpart, function))
            sema.MarkFunctionReferenced(function->getLocation(), *counterpart);
          else
            counterpart = nullptr;
        }
      do
        sema.PerformPendingInstantiations();
      while (sema.DefineUsedVTables());
      for (auto [index, function, counterpart] : found)
        if (counterpart && !compiler.getDiagnostics().hasErrorOccurred())
          record(index, function, *counterpart);
    }
  }
};

} // namespace

std::unique_ptr<ASTConsumer> emit_counterparts(CompilerInstance &compiler, CodeGenerator *generator,
                                               ArrayRef<Counterpart> requests) {
  return std::make_unique<Counterparts>(compiler, generator, requests);
}
