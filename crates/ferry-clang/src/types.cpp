// Answers the source's questions about types: `__ferry::facts<T>` and `__ferry_type`.

#include "alignment.h"
#include "dispatch.h"
#include "items.h"
#include "mappers.h"
#include "pointers.h"
#include "queries.h"
#include "slots.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/AST/RecordLayout.h"
#include "clang/AST/VTableBuilder.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Sema/Sema.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace clang;

namespace {

constexpr StringRef default_mapper = "default";

// A type, and how and where it is mapped.
struct Use {
  enum Role { Object, Base, Referent };

  QualType type;
  Site site;
  StringRef mapper = default_mapper;
  Role role = Object;

  bool operator<(const Use &other) const {
    auto key = [](const Use &it) {
      return std::tuple(it.type.getAsOpaquePtr(), it.site.scope, it.site.place, it.site.qualifier, it.mapper, it.role);
    };
    return key(*this) < key(other);
  }
};

// The module's `!ferry.types`.
class Table {
  struct Part {
    uint64_t offset, count;
    Use use;
    uint64_t vtable_offset = 0;
  };

  CompilerInstance &compiler;
  std::vector<Use> listed;
  std::map<Use, unsigned> numbers;
  std::map<Use, bool> divided;
  unsigned written = 0;

  ASTContext &context() { return compiler.getASTContext(); }

  Mapper mapper_of(const Use &use) {
    Mapper named = mappers.find(compiler.getSema(), use.mapper, use.type, use.site);
    // A named mapper for a base class serves a derived one too.
    if (named || use.mapper.empty() || use.mapper == default_mapper || has_named_base(use))
      return named;
    return mappers.find(compiler.getSema(), default_mapper, use.type, use.site);
  }

  bool has_named_base(const Use &use) {
    const CXXRecordDecl *record = use.type->getAsCXXRecordDecl();
    return record && record->hasDefinition() && !record->forallBases([&](const CXXRecordDecl *base) {
      return !mappers.find(compiler.getSema(), use.mapper, context().getCanonicalTagType(base), use.site);
    });
  }

  uint64_t vtable_offset(const CXXRecordDecl *derived, const CXXRecordDecl *base) {
    return bytes(-cast<ItaniumVTableContext>(context().getVTableContext())->getVirtualBaseOffsetOffset(derived, base));
  }

  std::vector<uint64_t> virtual_bases(const Use &use) {
    const CXXRecordDecl *record = is_sized(use.type) ? use.type->getAsCXXRecordDecl() : nullptr;
    if (!record || record->isInvalidDecl() || record->isEffectivelyFinal() || !record->getNumVBases())
      return {0};
    auto own_size = [&](const CXXRecordDecl *part) {
      return part->isEmpty() ? 0 : bytes(context().getASTRecordLayout(part).getNonVirtualSize());
    };
    std::vector<uint64_t> words{own_size(record)};
    for (const CXXBaseSpecifier &base : record->vbases()) {
      const CXXRecordDecl *part = base.getType()->getAsCXXRecordDecl();
      words.insert(words.end(), {vtable_offset(record, part), own_size(part)});
    }
    return words;
  }

  // A union's active member is unknown.
  std::vector<Part> parts_of(const Use &use) {
    const RecordDecl *record = use.type->getAsRecordDecl();
    record = record && use.site.scope ? record->getDefinition() : nullptr;
    if (!record || record->isInvalidDecl() || record->isUnion())
      return {};
    std::vector<Part> parts;
    const ASTRecordLayout &layout = context().getASTRecordLayout(record);
    if (auto *derived = dyn_cast<CXXRecordDecl>(record)) {
      auto base_use = [&](const CXXBaseSpecifier &base) {
        return Use{element(base.getType()), use.site, use.mapper.empty() ? default_mapper : use.mapper, Use::Base};
      };
      for (const CXXBaseSpecifier &base : derived->bases())
        if (!base.isVirtual())
          parts.push_back({bytes(layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl())), 1, base_use(base)});
      for (const CXXBaseSpecifier &base : derived->vbases())
        if (const CXXRecordDecl *part = base.getType()->getAsCXXRecordDecl(); use.role != Use::Base)
          parts.push_back({bytes(layout.getVBaseClassOffset(part)), 1, base_use(base), vtable_offset(derived, part)});
    }
    for (const FieldDecl *field : record->fields()) {
      const ConstantArrayType *array = context().getAsConstantArrayType(field->getType());
      if (array || !field->getType()->isArrayType())
        parts.push_back({context().getFieldOffset(field) / 8, array ? context().getConstantArrayElementCount(array) : 1,
                         {element(field->getType()), use.site}});
    }
    llvm::erase_if(parts, [&](const Part &part) { return !is_divided(part.use); });
    return parts;
  }

  bool is_divided(const Use &use) {
    if (!divided.count(use))
      divided.emplace(use, mapper_of(use) || !parts_of(use).empty());
    return divided[use];
  }

  static uint64_t bytes(CharUnits size) { return size.getQuantity(); }

  static bool is_sized(QualType type) {
    return !type.isNull() && !type->isIncompleteType() && !type->isFunctionType() && type->isConstantSizeType();
  }

  // A pointer has a slot only as what a captured reference names.
  std::vector<Slot> slots(const Use &use) {
    return slots_of(context(), use.type, use.role == Use::Referent && use.type->isPointerType());
  }

  // Other members may lie in the padding at the end of a base class.
  uint64_t data_size(const Use &use) {
    uint64_t size = bytes(context().getTypeInfoDataSizeInChars(use.type).Width);
    const CXXRecordDecl *base = use.role == Use::Base ? use.type->getAsCXXRecordDecl() : nullptr;
    return base ? std::min(size, bytes(context().getASTRecordLayout(base).getNonVirtualSize())) : size;
  }

  std::vector<uint64_t> describe(const Slot &slot, Site site) {
    std::vector<uint64_t> words{slot.offset, slot.kind, 0, 0, 0, slot.flags.size()};
    if (is_sized(slot.referent)) {
      Use referent{element(slot.referent), site, default_mapper, slot.referent->isArrayType() ? Use::Object : Use::Referent};
      words[2] = bytes(context().getTypeSizeInChars(slot.referent));
      words[3] = is_divided(referent) || !slots(referent).empty() || virtual_bases(referent).size() > 1 ? number(referent) : 0;
      words[4] = is_constant_closure(slot.referent);
    }
    llvm::append_range(words, slot.flags);
    llvm::append_range(words, slot.bounds);
    return words;
  }

public:
  Mappers mappers;
  std::map<unsigned, llvm::MapVector<const VarDecl *, unsigned>> statics;

  explicit Table(CompilerInstance &compiler) : compiler(compiler) {}

  QualType element(QualType type) { return context().getBaseElementType(type).getCanonicalType().getUnqualifiedType(); }

  // From 1 on.
  unsigned number(const Use &use) {
    auto [entry, is_new] = numbers.emplace(use, listed.size() + 1);
    if (is_new)
      listed.push_back(use);
    return entry->second;
  }

  // Adds those that the module lacks.
  void write(CodeGenerator &generator) {
    llvm::Module &module = *generator.GetModule();
    llvm::LLVMContext &ir = module.getContext();
    using Nodes = std::vector<llvm::Metadata *>;
    auto word = [&](uint64_t value) -> llvm::Metadata * {
      return llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt64Ty(ir), value));
    };
    auto words = [&](ArrayRef<uint64_t> values) { return llvm::MDNode::get(ir, llvm::map_to_vector(values, word)); };
    auto global = [&](GlobalDecl declaration) {
      return llvm::ConstantAsMetadata::get(generator.GetAddrOfGlobal(declaration, false));
    };
    // A part, a referent or the body of a mapper may list one more.
    while (written < listed.size()) {
      Use use = listed[written++];
      Mapper mapper = mapper_of(use);
      if (mapper.function) {
        compiler.getSema().MarkFunctionReferenced(mapper.function->getLocation(), mapper.function);
        compiler.getSema().PerformPendingInstantiations();
        if (compiler.getDiagnostics().hasErrorOccurred())
          return;
      }
      // A lambda may be used though the function that declares it, and its mapper, is not.
      if (mapper.owner && !isa<CXXConstructorDecl, CXXDestructorDecl>(mapper.owner))
        global(mapper.owner);
      Nodes parts, own_slots, variables;
      for (const Part &part : parts_of(use))
        parts.push_back(words({part.offset, part.count, number(part.use), part.vtable_offset}));
      for (const Slot &slot : slots(use))
        own_slots.push_back(words(describe(slot, use.site)));
      for (auto [variable, type] : statics[written])
        variables.push_back(llvm::MDNode::get(ir, {global(variable), word(type)}));
      bool has_size = is_sized(use.type);
      module.getOrInsertNamedMetadata("ferry.types")
          ->addOperand(llvm::MDNode::get(
              ir, {mapper.function ? global(mapper.function) : word(mapper.number),
                   word(has_size ? bytes(context().getTypeSizeInChars(use.type)) : 0), word(has_size ? data_size(use) : 0),
                   llvm::MDNode::get(ir, parts), llvm::MDNode::get(ir, own_slots), llvm::MDNode::get(ir, variables),
                   words(virtual_bases(use))}));
    }
  }
};

bool calls(const Stmt *expression, StringRef name) {
  auto *call = dyn_cast<CallExpr>(expression);
  const FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
  return callee && callee->getIdentifier() && callee->getName() == name;
}

// Replaces each `__ferry_type(...)` by its number, before code is made for its function.
class Questions : public DynamicRecursiveASTVisitor {
  ASTContext &context;
  Table &table;
  // Sorted. Only the declarations around these are visited.
  std::vector<SourceLocation> places;
  // Without any, a type is the same at every site.
  bool has_mappers;
  DeclContext *function = nullptr;
  std::vector<CompoundStmt *> blocks;
  // The number that the kernel around this has passed to `__ferry_bind_rest`.
  unsigned kernel = 0;

  Site site(SourceLocation place) { return has_mappers ? Site{function, place} : Site{}; }

  Use read(const CallExpr &question) {
    Use use{table.element(question.getArg(1)->getType()->getPointeeType()), site(question.getBeginLoc()),
            cast<StringLiteral>(question.getArg(0)->IgnoreImpCasts())->getString()};
    if (question.getNumArgs() > 2)
      use.site.qualifier = question.getArg(2)->getType()->getPointeeType()->getAsTagDecl()->getDeclContext();
    return use;
  }

  bool is_captured(const CallExpr &question) {
    const Expr *operand = cast<UnaryExprOrTypeTraitExpr>(question.getArg(0)->IgnoreImpCasts())->getArgumentExpr();
    auto *name = dyn_cast<DeclRefExpr>(operand->IgnoreParens());
    return name && llvm::any_of(llvm::drop_begin(question.arguments()), [&](const Expr *pointer) {
      return captures_by_reference(context, pointer->getType()->getPointeeType(), Local::seen_from(function, name->getDecl()));
    });
  }

  // The declaration has braces of its own, around its body and the call.
  void add_block_mapper(const Use &use) {
    for (Stmt *statement : blocks.back()->body())
      if (auto *body = dyn_cast<CapturedStmt>(statement); body && body->capture_size()) {
        DiagnosticsEngine &diagnostics = context.getDiagnostics();
        diagnostics.Report(body->capture_begin()->getLocation(),
                           diagnostics.getCustomDiagID(DiagnosticsEngine::Error,
                                                       "a mapper may not use a local variable other than its own"));
      }
    SourceRange reach(blocks.back()->getBeginLoc(), blocks.end()[-2]->getEndLoc());
    table.mappers.in_blocks.push_back({function, reach, nullptr, use.mapper, use.type, table.number(use)});
  }

  bool add_static(const ValueDecl *declaration, SourceLocation place) {
    auto *variable = dyn_cast<VarDecl>(declaration);
    if (kernel && variable && variable->isFileVarDecl() && variable->isUsed() && !variable->isConstexpr())
      if (QualType type = table.element(variable->getType()); type->isRecordType())
        table.statics[kernel].insert({variable->getCanonicalDecl(), table.number({type, site(place)})});
    return true;
  }

public:
  Questions(ASTContext &context, Table &table) : context(context), table(table) {
    const SourceManager &sources = context.getSourceManager();
    StringRef text = sources.getBufferData(sources.getMainFileID());
    for (StringRef question : {"__ferry_type(", "__ferry_dispatch(", "__ferry_base_pointer(", "__ferry_slot(", "__debug captured"})
      for (size_t at = 0; (at = text.find(question, at)) != StringRef::npos; at++)
        places.push_back(sources.getComposedLoc(sources.getMainFileID(), at));
    llvm::sort(places);
    has_mappers = text.contains("__ferry_mapper_") || text.count("__ferry_block_mapper") > 1;
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool has_any() const { return !places.empty(); }

  bool TraverseDecl(Decl *declaration) override {
    if (!declaration || declaration->isTemplated())
      return true;
    auto *own = dyn_cast<FunctionDecl>(declaration);
    SourceRange range = declaration->getSourceRange();
    auto next = llvm::lower_bound(places, range.getBegin());
    if (!function && (next == places.end() || range.getEnd() < *next))
      return true;
    SaveAndRestore inside(function, own ? own : function);
    SaveAndRestore outer(kernel);
    return DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool TraverseLambdaExpr(LambdaExpr *lambda) override {
    for (Expr *capture : lambda->capture_inits())
      TraverseStmt(capture);
    SaveAndRestore<DeclContext *> inside(function, lambda->getCallOperator());
    return lambda->isGenericLambda() || TraverseStmt(lambda->getBody());
  }

  bool TraverseCompoundStmt(CompoundStmt *block) override {
    blocks.push_back(block);
    CallExpr *marker = nullptr;
    for (Stmt *statement : block->body()) {
      if (marker)
        mark_dispatched_call(context, *marker, statement);
      marker = calls(statement, "__ferry_dispatch") ? cast<CallExpr>(statement) : nullptr;
      TraverseStmt(statement);
    }
    blocks.pop_back();
    return true;
  }

  bool TraverseCapturedStmt(CapturedStmt *region) override {
    DynamicRecursiveASTVisitor::TraverseCapturedStmt(region);
    align_captures_by_type(context, *region);
    return true;
  }

  bool VisitUsingDirectiveDecl(UsingDirectiveDecl *directive) override {
    if (function && !blocks.empty())
      table.mappers.in_blocks.push_back(
          {function, {directive->getLocation(), blocks.back()->getEndLoc()}, directive->getNominatedNamespace()});
    return true;
  }

  bool VisitStmt(Stmt *parent) override {
    for (Stmt *&child : parent->children())
      if (child && calls(child, "__ferry_is_captured"))
        child = CXXBoolLiteralExpr::Create(context, is_captured(*cast<CallExpr>(child)), context.BoolTy, child->getBeginLoc());
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr *name) override { return add_static(name->getDecl(), name->getLocation()); }
  bool VisitMemberExpr(MemberExpr *name) override { return add_static(name->getMemberDecl(), name->getExprLoc()); }

  // A type's question is always a call's last argument.
  bool VisitCallExpr(CallExpr *call) override {
    Expr *last = call->getNumArgs() ? call->getArg(call->getNumArgs() - 1) : nullptr;
    if (last && calls(last, "__ferry_type")) {
      Use use = read(*cast<CallExpr>(last));
      if (calls(call, "__ferry_block_mapper"))
        add_block_mapper(use);
      last = IntegerLiteral::Create(context, llvm::APInt(32, table.number(use)), context.IntTy, last->getBeginLoc());
      call->setArg(call->getNumArgs() - 1, last);
    }
    if (calls(call, "__ferry_base_pointer"))
      find_base_pointer(context, *call);
    if (calls(call, "__ferry_slot"))
      find_reference_slot(context, *call);
    if (calls(call, "__ferry_bind_rest"))
      kernel = cast<IntegerLiteral>(last)->getValue().getZExtValue();
    return true;
  }
};

class Types : public ASTConsumer {
  CompilerInstance &compiler;
  CodeGenerator *generator;
  Table table;
  std::optional<Questions> questions;
  bool has_seen_lambdas = false;

public:
  Types(CompilerInstance &compiler, CodeGenerator *generator) : compiler(compiler), generator(generator), table(compiler) {}

  bool HandleTopLevelDecl(DeclGroupRef declarations) override {
    if (!questions)
      questions.emplace(compiler.getASTContext(), table);
    for (Decl *declaration : declarations)
      if (!compiler.getDiagnostics().hasErrorOccurred()) {
        questions->TraverseDecl(declaration);
        if (questions->has_any())
          load_constant_pointers(declaration);
      }
    return true;
  }

  void HandleInlineFunctionDefinition(FunctionDecl *function) override { HandleTopLevelDecl(DeclGroupRef(function)); }
  void HandleCXXStaticMemberVarInstantiation(VarDecl *variable) override { HandleTopLevelDecl(DeclGroupRef(variable)); }

  // Sema calls this as soon as it has instantiated a class, before anything can read a member.
  void HandleTagDeclDefinition(TagDecl *tag) override {
    auto *facts = dyn_cast<ClassTemplateSpecializationDecl>(tag);
    auto *space = dyn_cast<NamespaceDecl>(tag->getDeclContext());
    if (!facts || facts->isDependentType() || !space || space->getName() != "__ferry" || facts->getName() != "facts")
      return;
    QualType type = facts->getTemplateArgs()[0].getAsType();
    for (Decl *member : facts->decls())
      if (auto *answers = dyn_cast<EnumDecl>(member))
        for (EnumConstantDecl *answer : answers->enumerators()) {
          llvm::APSInt value = answer->getInitVal();
          const CXXRecordDecl *record = table.element(type)->getAsCXXRecordDecl();
          value = llvm::StringSwitch<bool>(answer->getName())
                      .Case("is_closure", is_closure(type))
                      .Case("is_constant_closure", is_constant_closure(type))
                      .Case("has_virtual_base", record && record->hasDefinition() && record->getNumVBases())
                      .Default(record && record->hasDefinition() && record->hasMutableFields());
          answer->setInitVal(compiler.getASTContext(), value);
        }
  }

  void HandleTranslationUnit(ASTContext &context) override {
    // Sema tells nobody of a lambda in an instance of an initialiser. Code for it is made after this.
    if (!std::exchange(has_seen_lambdas, true))
      for_each_declaration(context.getTranslationUnitDecl(), [&](Decl *declaration) {
        if (auto *closure = dyn_cast<CXXRecordDecl>(declaration); closure && closure->isLambda())
          HandleInlineFunctionDefinition(closure->getLambdaCallOperator());
      });
    if (generator && !compiler.getDiagnostics().hasErrorOccurred())
      table.write(*generator);
  }
};

} // namespace

std::unique_ptr<ASTConsumer> describe_types(CompilerInstance &compiler, CodeGenerator *generator) {
  return std::make_unique<Types>(compiler, generator);
}
