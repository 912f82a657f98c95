#include "mappers.h"

#include "clang/AST/ASTContext.h"
#include "clang/Sema/Sema.h"

using namespace clang;

namespace {

struct Search {
  ASTContext &context;
  DeclarationName name;
  QualType type;
  // A mapper of a namespace that is declared after this doesn't count, unless this is invalid.
  SourceLocation limit;
  llvm::SmallPtrSet<DeclContext *, 16> searched = {};

  // Also in its base classes, and in the namespaces that it nominates.
  FunctionDecl *in(DeclContext *scope) {
    scope = scope->getRedeclContext()->getPrimaryContext();
    if (scope->isFunctionOrMethod() || !searched.insert(scope).second)
      return nullptr;
    for (NamedDecl *found : scope->lookup(name))
      if (auto *mapper = dyn_cast<FunctionDecl>(found))
        if (context.hasSameUnqualifiedType(mapper->getParamDecl(2)->getType()->getPointeeType(), type) &&
            (scope->isRecord() || limit.isInvalid() || mapper->getLocation() < limit))
          return mapper;
    std::vector<DeclContext *> next;
    if (auto *record = dyn_cast<CXXRecordDecl>(scope); record && record->hasDefinition())
      for (const CXXBaseSpecifier &base : record->bases())
        next.push_back(base.getType()->getAsCXXRecordDecl());
    if (scope->isFileContext())
      for (UsingDirectiveDecl *directive : scope->using_directives())
        next.push_back(directive->getNominatedNamespace());
    for (DeclContext *other : next)
      if (FunctionDecl *mapper = other ? in(other) : nullptr)
        return mapper;
    return nullptr;
  }
};

bool is_in_instantiation(DeclContext *scope) {
  auto *function = dyn_cast_if_present<FunctionDecl>(scope);
  return scope && ((function && function->isTemplateInstantiation()) || is_in_instantiation(scope->getParent()));
}

// The classes and namespaces of argument-dependent lookup.
std::vector<DeclContext *> associated_scopes(Sema &sema, QualType type, SourceLocation place) {
  Sema::AssociatedNamespaceSet namespaces;
  Sema::AssociatedClassSet classes;
  OpaqueValueExpr object(place, type, VK_LValue);
  Expr *argument = &object;
  if (sema.getLangOpts().CPlusPlus)
    sema.FindAssociatedClassesAndNamespaces(place, argument, namespaces, classes);
  std::vector<DeclContext *> scopes(classes.begin(), classes.end());
  llvm::append_range(scopes, namespaces);
  return scopes;
}

} // namespace

Mapper Mappers::find(Sema &sema, StringRef name, QualType type, Site site) const {
  if (!site.scope || name.empty() || !type->isRecordType())
    return {};
  ASTContext &context = sema.getASTContext();
  Search search{context, &context.Idents.get(("__ferry_mapper_" + name).str()), type,
                is_in_instantiation(site.scope) ? SourceLocation() : site.place};
  if (site.qualifier && name != "default")
    return {search.in(site.qualifier)};

  std::vector<DeclContext *> scopes;
  for (DeclContext *scope = site.scope; scope; scope = scope->getParent()) {
    for (const BlockDeclaration &it : llvm::reverse(in_blocks)) {
      if (it.function != scope || !it.reach.fullyContains(site.place))
        continue;
      if (it.nominated)
        scopes.push_back(it.nominated);
      else if (it.name == name && it.type == type)
        return {nullptr, it.number, cast<FunctionDecl>(scope)};
    }
    if (FunctionDecl *mapper = search.in(scope))
      return {mapper};
  }
  llvm::append_range(scopes, associated_scopes(sema, type, site.place));
  for (DeclContext *scope : scopes)
    if (FunctionDecl *mapper = search.in(scope))
      return {mapper};
  return {};
}
