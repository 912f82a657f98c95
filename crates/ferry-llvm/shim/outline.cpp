// Outlining, and debug info for what outlined functions capture. src/outline.rs declares these.

#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

namespace {

// A variable as the debugger knows it.
struct Described {
  StringRef name;
  DIType *type = nullptr;
  DINode::DIFlags flags = DINode::FlagZero;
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
    if (record->getExpression()->getNumElements() == 0)
      return describe(record->getVariable());
  if (auto *load = dyn_cast<LoadInst>(address)) {
    Described reference = variableAt(load->getPointerOperand());
    reference.type = target(reference.type,
                            {dwarf::DW_TAG_reference_type, dwarf::DW_TAG_rvalue_reference_type});
    return reference;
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

// The type, with the bounds of its variable-length arrays taken from these variables by name.
DIType *rebound(DIBuilder &builder, DIType *type, const StringMap<DILocalVariable *> &bounds) {
  if (auto *derived = dyn_cast_or_null<DIDerivedType>(type)) {
    DIType *base = rebound(builder, derived->getBaseType(), bounds);
    if (base == derived->getBaseType())
      return type;
    if (derived->getTag() == dwarf::DW_TAG_pointer_type)
      return builder.createPointerType(base, derived->getSizeInBits());
    return base;
  }
  auto *array = dyn_cast_or_null<DICompositeType>(type);
  if (!array || array->getTag() != dwarf::DW_TAG_array_type)
    return type;
  DIType *base = rebound(builder, array->getBaseType(), bounds);
  bool changed = base != array->getBaseType();
  SmallVector<Metadata *> ranges;
  for (DINode *element : array->getElements()) {
    auto *range = dyn_cast<DISubrange>(element);
    auto *count = range ? dyn_cast_if_present<DIVariable *>(range->getCount()) : nullptr;
    changed |= count != nullptr;
    DILocalVariable *bound = count ? bounds.lookup(count->getName()) : nullptr;
    ranges.push_back(!count  ? element
                     : bound ? builder.getOrCreateSubrange(0, bound)
                             : builder.getOrCreateSubrange(0, -1));
  }
  return changed ? builder.createArrayType(0, 0, base, builder.getOrCreateArray(ranges)) : type;
}

BasicBlock::iterator afterDefinition(Function *function, Value *value) {
  if (auto *instruction = dyn_cast<Instruction>(value); instruction && !isa<AllocaInst>(value))
    return *instruction->getInsertionPointAfterDef();
  return function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
}

} // namespace

extern "C" {

LLVMValueRef FerryExtractBlocks(LLVMBasicBlockRef *handles, size_t count) {
  ArrayRef<BasicBlock *> blocks(reinterpret_cast<BasicBlock **>(handles), count);
  CodeExtractor extractor(blocks, nullptr, false, nullptr, nullptr, nullptr, false,
                          /*AllowAlloca=*/true);
  return wrap(extractor.extractCodeRegion(CodeExtractorAnalysisCache(*blocks[0]->getParent())));
}

bool FerryDescribesVariables(LLVMValueRef function) {
  DISubprogram *scope = unwrap<Function>(function)->getSubprogram();
  return scope && scope->getUnit()->getEmissionKind() == DICompileUnit::FullDebug;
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
  for (size_t i = 0; i < count; i++)
    if (Described variable = variableAt(unwrap(outside[i])); variable.type)
      builder.insertDeclare(unwrap(inside[i]), add(variable, rebound(builder, variable.type, bounds)),
                            builder.createExpression(), location,
                            afterDefinition(function, unwrap(inside[i])));
}

void FerryHideVariables(LLVMValueRef handle, const char *prefix) {
  auto *function = unwrap<Function>(handle);
  auto isHidden = [&](const Metadata *node) {
    auto *variable = dyn_cast<DILocalVariable>(node);
    return variable && variable->getName().starts_with(prefix);
  };
  for (BasicBlock &block : *function)
    for (Instruction &instruction : block)
      for (DbgVariableRecord &record :
           make_early_inc_range(filterDbgVars(instruction.getDbgRecordRange())))
        if (isHidden(record.getVariable()))
          record.eraseFromParent();
  if (DISubprogram *scope = function->getSubprogram()) {
    SmallVector<Metadata *> kept(scope->getRetainedNodes().begin(), scope->getRetainedNodes().end());
    erase_if(kept, isHidden);
    scope->replaceRetainedNodes(MDTuple::get(function->getContext(), kept));
  }
}

void FerrySpillDescribedValues(LLVMValueRef handle) {
  auto *function = unwrap<Function>(handle);
  SmallVector<DbgVariableRecord *> records;
  for (BasicBlock &block : *function)
    for (Instruction &instruction : block)
      for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
        records.push_back(&record);
  DIBuilder builder(*function->getParent(), /*AllowUnresolved=*/false);
  for (DbgVariableRecord *record : records) {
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
    if (definition && definition->getParent() == at->getParent() && !definition->comesBefore(at))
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
