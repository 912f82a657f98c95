// Debug info for outlined functions and what they capture. src/debug.rs declares these.

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"

using namespace llvm;

namespace {

// A variable as the debugger knows it.
struct Described {
  StringRef name;
  DIType *type = nullptr;
  DINode::DIFlags flags = DINode::FlagZero;
  // What leads from the address that is described to the variable, if they differ.
  DIExpression *path = nullptr;
};

Described describe(DILocalVariable *variable) {
  return {variable->getName(), variable->getType(), variable->getFlags() & DINode::FlagArtificial};
}

DIType *withoutQualifiers(DIType *type) {
  while (auto *derived = dyn_cast_or_null<DIDerivedType>(type)) {
    if (!is_contained({dwarf::DW_TAG_typedef, dwarf::DW_TAG_const_type, dwarf::DW_TAG_volatile_type,
                       dwarf::DW_TAG_restrict_type},
                      derived->getTag()))
      break;
    type = derived->getBaseType();
  }
  return type;
}

// What a pointer or reference type leads to, if it has one of the tags.
DIType *target(DIType *type, ArrayRef<dwarf::Tag> tags) {
  auto *derived = dyn_cast_or_null<DIDerivedType>(withoutQualifiers(type));
  return derived && is_contained(tags, derived->getTag()) ? derived->getBaseType() : nullptr;
}

Described holderOf(Value *value);

// The variable that lives at an address.
Described variableAt(Value *address) {
  if (auto *global = dyn_cast<GlobalVariable>(address)) {
    SmallVector<DIGlobalVariableExpression *> found;
    global->getDebugInfo(found);
    if (found.empty())
      return {};
    return {found[0]->getVariable()->getName(), found[0]->getVariable()->getType()};
  }
  if (isa<Constant>(address))
    return {};
  for (DbgVariableRecord *record : findDVRDeclares(address))
    if (DIExpression *path = record->getExpression(); !path->getNumElements() || path->isDeref()) {
      Described variable = describe(record->getVariable());
      variable.path = path;
      return variable;
    }
  if (auto *load = dyn_cast<LoadInst>(address)) {
    Described reference = variableAt(load->getPointerOperand());
    reference.type = target(reference.type,
                            {dwarf::DW_TAG_reference_type, dwarf::DW_TAG_rvalue_reference_type});
    // No variable is a function, so the reference itself is shown.
    return isa_and_present<DISubroutineType>(withoutQualifiers(reference.type)) ? Described()
                                                                                : reference;
  }
  // What a lambda captured is a member of its closure.
  if (auto *step = dyn_cast<GetElementPtrInst>(address)) {
    DIType *object = target(holderOf(step->getPointerOperand()).type, {dwarf::DW_TAG_pointer_type});
    auto *closure = dyn_cast_or_null<DICompositeType>(withoutQualifiers(object));
    APInt offset(64, 0);
    if (closure && step->accumulateConstantOffset(step->getDataLayout(), offset))
      for (DINode *element : closure->getElements())
        if (auto *member = dyn_cast<DIDerivedType>(element))
          if (member->getTag() == dwarf::DW_TAG_member && offset * 8 == member->getOffsetInBits())
            return {member->getName(), member->getBaseType()};
  }
  return {};
}

// The variable that holds a value, as `this` and the bound of an array do.
Described holderOf(Value *value) {
  if (isa<Constant>(value))
    return {};
  for (DbgVariableRecord *record : findDVRValues(value))
    return describe(record->getVariable());
  if (auto *load = dyn_cast<LoadInst>(value))
    if (value->getType()->isPointerTy())
      return variableAt(load->getPointerOperand());
  for (User *user : value->users())
    if (auto *store = dyn_cast<StoreInst>(user); store && store->getValueOperand() == value)
      if (Described held = variableAt(store->getPointerOperand()); held.flags)
        return held;
  return {};
}

using Bounds = function_ref<DIVariable *(DIVariable *)>;

// The type, with other variables for the bounds of its variable-length arrays, and without the
// typedefs whose names have a prefix.
DIType *rebound(DIBuilder &builder, DIType *type, Bounds bounds, StringRef hidden = {}) {
  if (auto *derived = dyn_cast_or_null<DIDerivedType>(type)) {
    DIType *base = rebound(builder, derived->getBaseType(), bounds, hidden);
    if (!hidden.empty() && derived->getName().starts_with(hidden))
      return base;
    if (base == derived->getBaseType())
      return type;
    switch (unsigned tag = derived->getTag()) {
    case dwarf::DW_TAG_pointer_type:
      return builder.createPointerType(base, derived->getSizeInBits());
    case dwarf::DW_TAG_reference_type:
      return builder.createReferenceType(tag, base, derived->getSizeInBits());
    case dwarf::DW_TAG_const_type:
      return builder.createQualifiedType(tag, base);
    default:
      return base;
    }
  }
  auto *array = dyn_cast_or_null<DICompositeType>(type);
  if (!array || array->getTag() != dwarf::DW_TAG_array_type)
    return type;
  DIType *base = rebound(builder, array->getBaseType(), bounds, hidden);
  bool changed = base != array->getBaseType();
  SmallVector<Metadata *> ranges;
  for (DINode *element : array->getElements()) {
    auto *range = dyn_cast<DISubrange>(element);
    auto *count = range ? dyn_cast_if_present<DIVariable *>(range->getCount()) : nullptr;
    DIVariable *bound = count ? bounds(count) : nullptr;
    changed |= bound != count;
    ranges.push_back(bound == count ? element
                     : bound        ? builder.getOrCreateSubrange(0, bound)
                                    : builder.getOrCreateSubrange(0, -1));
  }
  if (!changed)
    return type;
  return builder.createArrayType(array->getSizeInBits(), 0, base, builder.getOrCreateArray(ranges));
}

SmallVector<DbgVariableRecord *> variableRecords(Function *function) {
  SmallVector<DbgVariableRecord *> records;
  for (Instruction &instruction : instructions(function))
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
      records.push_back(&record);
  return records;
}

// Moves the scopes and variables of inlined bodies into the scopes that they were inlined at.
class FrameMerger {
public:
  explicit FrameMerger(Function *function)
      : function(function), context(function->getContext()), builder(*function->getParent(), false) {}

  void run() {
    for (Instruction &instruction : instructions(function)) {
      instruction.setDebugLoc(location(instruction.getDebugLoc()));
      for (DbgRecord &record : make_early_inc_range(instruction.getDbgRecordRange())) {
        DILocation *at = record.getDebugLoc();
        record.setDebugLoc(location(at));
        if (!isInInlinedBody(at))
          continue;
        if (auto *described = dyn_cast<DbgVariableRecord>(&record))
          described->setVariable(variable(described->getVariable(), at->getInlinedAt()));
        else
          record.eraseFromParent();
      }
    }
  }

private:
  // No function of the user's has a dot in its name.
  static bool isInInlinedBody(DILocation *at) {
    return at->getInlinedAt() && at->getScope()->getSubprogram()->getName().contains('.');
  }

  DILocation *location(DILocation *at) {
    if (!at || !at->getInlinedAt())
      return at;
    if (DILocation *known = locations.lookup(at))
      return known;
    DILocation *caller = location(at->getInlinedAt());
    DILocalScope *own = at->getScope();
    if (isInInlinedBody(at)) {
      own = scope(own, at->getInlinedAt());
      caller = caller->getInlinedAt();
    }
    return locations[at] =
               at->isDistinct()
                   ? DILocation::getDistinct(context, at->getLine(), at->getColumn(), own, caller)
                   : DILocation::get(context, at->getLine(), at->getColumn(), own, caller);
  }

  DILocalScope *scope(DILocalScope *old, DILocation *site) {
    if (DILocalScope *known = scopes.lookup({old, site}))
      return known;
    auto *block = dyn_cast<DILexicalBlockBase>(old);
    DILocalScope *outer = block ? scope(block->getScope(), site) : location(site)->getScope();
    // A function that only drives a body goes by the body's name.
    DISubprogram *frame = outer->getSubprogram();
    if (!block && (frame->getName().contains(".omp_") || frame->getName().ends_with(".entry")))
      frame->replaceOperandWith(2, cast<DISubprogram>(old)->getRawName());
    DILocalScope *fresh = DILexicalBlockFile::get(context, outer, old->getFile(), 0);
    if (!isa<DILexicalBlockFile>(old))
      fresh = DILexicalBlock::getDistinct(context, outer, old->getFile(), site->getLine(), 0);
    return scopes[{old, site}] = fresh;
  }

  DILocalVariable *variable(DILocalVariable *old, DILocation *site) {
    auto bounds = [&](DIVariable *bound) -> DIVariable * {
      auto *local = dyn_cast<DILocalVariable>(bound);
      bool isOwn = local && local->getScope()->getSubprogram() == old->getScope()->getSubprogram();
      return isOwn ? variable(local, site) : nullptr;
    };
    return builder.createAutoVariable(scope(old->getScope(), site), old->getName(), old->getFile(),
                                      old->getLine(), rebound(builder, old->getType(), bounds), false,
                                      old->getFlags() & DINode::FlagArtificial);
  }

  Function *function;
  LLVMContext &context;
  DIBuilder builder;
  DenseMap<DILocation *, DILocation *> locations;
  DenseMap<std::pair<DILocalScope *, DILocation *>, DILocalScope *> scopes;
};

// A merged body describes what it captured, which the scopes around it have mostly done already.
// Array bounds stay, since types refer to them.
void dropRepeatedCaptures(Function *function) {
  SmallVector<DbgVariableRecord *> records = variableRecords(function), repeats;
  DenseMap<std::pair<DIScope *, StringRef>, DbgVariableRecord *> named;
  for (DbgVariableRecord *record : records)
    if (!record->getDebugLoc().getInlinedAt())
      named[{record->getVariable()->getScope(), record->getVariable()->getName()}] = record;
  for (DbgVariableRecord *record : records) {
    DILocalVariable *variable = record->getVariable();
    bool isBound = variable->isArtificial() && variable->getName() != "this";
    if (record->getDebugLoc().getLine() || record->getDebugLoc().getInlinedAt() || isBound)
      continue;
    DbgVariableRecord *outer = nullptr;
    for (DIScope *scope = variable->getScope(); !outer && isa<DILexicalBlockBase>(scope);)
      outer = named.lookup({scope = scope->getScope(), variable->getName()});
    if (outer && outer->getType() == record->getType() &&
        outer->getRawLocation() == record->getRawLocation() &&
        outer->getExpression() == record->getExpression())
      repeats.push_back(record);
  }
  for (DbgVariableRecord *record : repeats)
    record->eraseFromParent();
}

BasicBlock::iterator afterDefinition(Function *function, Value *value) {
  if (auto *instruction = dyn_cast<Instruction>(value); instruction && !isa<AllocaInst>(value))
    return *instruction->getInsertionPointAfterDef();
  return function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
}

} // namespace

extern "C" {

bool FerryDescribesVariables(LLVMValueRef function) {
  DISubprogram *scope = unwrap<Function>(function)->getSubprogram();
  return scope && scope->getUnit()->getEmissionKind() == DICompileUnit::FullDebug;
}

void FerryMoveScope(LLVMValueRef function, LLVMMetadataRef to) {
  DISubprogram *scope = unwrap<Function>(function)->getSubprogram();
  auto *location = unwrap<DILocation>(to);
  if (!scope)
    return;
  scope->replaceOperandWith(0, location->getFile());
  scope->setScopeLine(location->getLine());
}

void FerryDescribeCaptures(LLVMValueRef handle, LLVMValueRef *inside, LLVMValueRef *outside,
                           size_t count) {
  if (!FerryDescribesVariables(handle))
    return;
  auto *function = unwrap<Function>(handle);
  DISubprogram *scope = function->getSubprogram();
  DIBuilder builder(*function->getParent(), /*AllowUnresolved=*/false);
  auto *location = DILocation::get(function->getContext(), 0, 0, scope);
  auto add = [&](const Described &variable, DIType *type) {
    return builder.createAutoVariable(scope, variable.name, scope->getFile(), scope->getScopeLine(),
                                      type, false, variable.flags);
  };
  // Values go first, since the types of arrays refer to their bounds.
  StringMap<DILocalVariable *> bounds;
  for (size_t i = 0; i < count; i++) {
    Described held = holderOf(unwrap(outside[i]));
    if (variableAt(unwrap(outside[i])).type || !held.type)
      continue;
    bounds[held.name] = add(held, held.type);
    builder.insertDbgValueIntrinsic(unwrap(inside[i]), bounds[held.name], builder.createExpression(),
                                    location, afterDefinition(function, unwrap(inside[i])));
  }
  auto byName = [&](DIVariable *bound) { return bounds.lookup(bound->getName()); };
  for (size_t i = 0; i < count; i++)
    if (Described variable = variableAt(unwrap(outside[i])); variable.type)
      builder.insertDeclare(unwrap(inside[i]), add(variable, rebound(builder, variable.type, byName)),
                            variable.path ? variable.path : builder.createExpression(), location,
                            afterDefinition(function, unwrap(inside[i])));
}

void FerryDescribeGlobalsWhereUsed(LLVMModuleRef handle, bool willMove) {
  Module *module = unwrap(handle);
  DIBuilder builder(*module, /*AllowUnresolved=*/false);
  DenseSet<Metadata *> moving;
  for (GlobalVariable &global : module->globals()) {
    SmallVector<DIGlobalVariableExpression *> found;
    global.getDebugInfo(found);
    if (found.empty() || global.isConstant() || global.isThreadLocal())
      continue;
    DIGlobalVariable *variable = found[0]->getVariable();
    auto *owner = dyn_cast_or_null<DILocalScope>(variable->getScope());
    if (!owner && !willMove)
      continue;
    convertUsersOfConstantsToInstructions(&global);
    SetVector<Function *> users;
    for (User *user : global.users())
      if (auto *instruction = dyn_cast<Instruction>(user))
        users.insert(instruction->getFunction());
    for (Function *function : users) {
      DISubprogram *scope = function->getSubprogram();
      auto hides = [&](DbgVariableRecord *record) {
        return record->getVariable()->getScope() == scope && record->getVariable()->getName() == variable->getName();
      };
      if (!FerryDescribesVariables(wrap(function)) || any_of(variableRecords(function), hides) ||
          (!willMove && owner->getSubprogram() == scope))
        continue;
      BasicBlock::iterator start = afterDefinition(function, &global);
      // Unlike debug info, an instruction follows the variable when it moves.
      Value *address = willMove ? static_cast<Value *>(new FreezeInst(&global, "", start)) : &global;
      auto *local = builder.createAutoVariable(scope, variable->getName(), variable->getFile(),
                                               variable->getLine(), variable->getType());
      builder.insertDeclare(address, local, builder.createExpression(),
                            DILocation::get(module->getContext(), 0, 0, scope), start);
    }
    if (willMove) {
      moving.insert(found.begin(), found.end());
      global.eraseMetadata(LLVMContext::MD_dbg);
    }
  }
  for (DICompileUnit *unit : module->debug_compile_units()) {
    SmallVector<Metadata *> kept;
    append_range(kept, unit->getGlobalVariables());
    erase_if(kept, [&](Metadata *variable) { return moving.contains(variable); });
    unit->replaceGlobalVariables(MDTuple::get(module->getContext(), kept));
  }
}

void FerryHideVariables(LLVMValueRef handle, const char *prefix) {
  auto *function = unwrap<Function>(handle);
  auto isHidden = [&](const Metadata *node) {
    auto *variable = dyn_cast<DILocalVariable>(node);
    return variable && variable->getName().starts_with(prefix);
  };
  for (DbgVariableRecord *record : variableRecords(function))
    if (isHidden(record->getVariable()))
      record->eraseFromParent();
  if (DISubprogram *scope = function->getSubprogram()) {
    SmallVector<Metadata *> kept(scope->getRetainedNodes().begin(), scope->getRetainedNodes().end());
    erase_if(kept, isHidden);
    scope->replaceRetainedNodes(MDTuple::get(function->getContext(), kept));
  }
}

void FerryRestoreTypes(LLVMValueRef handle, const char *hidden, const char *indirect) {
  auto *function = unwrap<Function>(handle);
  DIBuilder builder(*function->getParent(), /*AllowUnresolved=*/false);
  StringMap<DILocalVariable *> captured;
  for (DbgVariableRecord *record : variableRecords(function))
    if (record->isDbgValue())
      captured[record->getVariable()->getName()] = record->getVariable();
  auto bounds = [&](DIVariable *bound) -> DIVariable * {
    auto *local = dyn_cast<DILocalVariable>(bound);
    bool isOwn = !local || local->getScope()->getSubprogram() == function->getSubprogram();
    return isOwn ? bound : captured.lookup(bound->getName());
  };
  for (DbgVariableRecord *record : variableRecords(function)) {
    DILocalVariable *old = record->getVariable();
    DIType *type = old->getType();
    if (type && type->getName().starts_with(indirect)) {
      type = target(type, {dwarf::DW_TAG_pointer_type});
      record->setExpression(DIExpression::prepend(record->getExpression(), DIExpression::DerefBefore));
    }
    type = rebound(builder, type, bounds, hidden);
    if (type == old->getType() || old->isParameter())
      continue;
    record->setVariable(builder.createAutoVariable(old->getScope(), old->getName(), old->getFile(),
                                                   old->getLine(), type, false, old->getFlags()));
  }
}

void FerryMergeInlinedBodies(LLVMValueRef function) {
  FrameMerger(unwrap<Function>(function)).run();
  dropRepeatedCaptures(unwrap<Function>(function));
}

void FerrySpillDescribedValues(LLVMValueRef handle) {
  auto *function = unwrap<Function>(handle);
  DIBuilder builder(*function->getParent(), /*AllowUnresolved=*/false);
  DominatorTree dominators(*function);
  for (DbgVariableRecord *record : variableRecords(function)) {
    if (record->hasArgList() || record->isKillLocation() || record->isDbgAssign())
      continue;
    Value *value = record->getVariableLocationOp(0);
    auto *slot = dyn_cast<AllocaInst>(value);
    auto *parameter = dyn_cast<Argument>(value);
    bool isInFrame = (slot && slot->isStaticAlloca()) || (parameter && parameter->hasByValAttr());
    if (record->isDbgDeclare() ? isInFrame : record->getExpression()->getNumElements() != 0)
      continue;
    auto *spill = new AllocaInst(value->getType(), function->getDataLayout().getAllocaAddrSpace(),
                                 "debug.spill", function->getEntryBlock().begin());
    Instruction *at = record->getMarker()->MarkedInstr;
    auto *definition = dyn_cast<Instruction>(value);
    if (definition && !dominators.dominates(definition, at))
      at = &*definition->getInsertionPointAfterDef().value();
    auto *store = new StoreInst(value, spill, at->getIterator());
    DIExpression *expression = record->getExpression();
    if (record->isDbgDeclare())
      expression = DIExpression::prepend(expression, DIExpression::DerefBefore);
    builder.insertDeclare(spill, record->getVariable(), expression, record->getDebugLoc(),
                          store->getIterator());
    record->eraseFromParent();
  }
}
}
