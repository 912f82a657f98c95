// Debug info in the forms that NVIDIA's tools read. src/gpu_debug.rs declares these.

#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// Values of DW_AT_address_class.
enum AddressClass : unsigned { Global = 5, Generic = 12 };

// The code generator gives a global variable the class of its address space.
void describeAsGlobal(DIBuilder &builder, DILocalVariable *variable, GlobalVariable *global) {
  DISubprogram *function = variable->getScope()->getSubprogram();
  auto *described = builder.createGlobalVariableExpression(
      function, variable->getName(), "", variable->getFile(), variable->getLine(),
      variable->getType(), /*IsLocalToUnit=*/true);
  global->addDebugInfo(described);
  DICompileUnit *unit = function->getUnit();
  SmallVector<Metadata *> all;
  append_range(all, unit->getGlobalVariables());
  all.push_back(described);
  unit->replaceGlobalVariables(MDTuple::get(global->getContext(), all));
}

DILocalVariable *asReference(DIBuilder &builder, DILocalVariable *variable, Value *address) {
  auto *parameter = dyn_cast<Argument>(address->stripInBoundsOffsets());
  bool isMapped = parameter && parameter->getParent()->getCallingConv() == CallingConv::PTX_Kernel;
  DIType *type = builder.createReferenceType(dwarf::DW_TAG_reference_type, variable->getType(), 64,
                                             0, isMapped ? Global : Generic);
  return DILocalVariable::get(variable->getContext(), variable->getScope(), variable->getName(),
                              variable->getFile(), variable->getLine(), type, variable->getArg(),
                              variable->getFlags(), 0, nullptr);
}

} // namespace

extern "C" void FerryDescribeForGpu(LLVMValueRef handle) {
  auto *function = unwrap<Function>(handle);
  DIBuilder builder(*function->getParent(), /*AllowUnresolved=*/false);
  DominatorTree dominators(*function);
  SmallVector<DbgVariableRecord *> records;
  for (Instruction &instruction : instructions(function))
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
      records.push_back(&record);

  DenseMap<std::pair<DILocalVariable *, DILocation *>, AllocaInst *> slots;
  auto place = [&](DbgVariableRecord *record) {
    Value *value = record->getVariableLocationOp(0);
    Instruction *at = record->getMarker()->MarkedInstr;
    DILocalVariable *variable = record->getVariable();
    if (record->isDbgDeclare()) {
      if (auto *global = dyn_cast<GlobalVariable>(value->stripPointerCasts()))
        return describeAsGlobal(builder, variable, global);
      variable = asReference(builder, variable, value);
    }
    auto *definition = dyn_cast<Instruction>(value);
    if (definition && definition->getParent() == at->getParent() && !definition->comesBefore(at))
      at = &*definition->getInsertionPointAfterDef().value();
    if (definition && !dominators.dominates(definition, at))
      return;
    AllocaInst *&slot = slots[{record->getVariable(), record->getDebugLoc().getInlinedAt()}];
    if (!slot) {
      slot = new AllocaInst(value->getType(), 0, "", function->getEntryBlock().begin());
      builder.insertDeclare(slot, variable, builder.createExpression(), record->getDebugLoc(),
                            at->getIterator());
    }
    if (slot->getAllocatedType() == value->getType())
      (new StoreInst(value, slot, at->getIterator()))->setDebugLoc(at->getDebugLoc());
  };
  for (DbgVariableRecord *record : records) {
    bool isPlain = !record->hasArgList() && !record->isKillLocation();
    auto *slot = isPlain ? dyn_cast<AllocaInst>(record->getVariableLocationOp(0)) : nullptr;
    if (record->isDbgDeclare() && slot && slot->isStaticAlloca())
      continue;
    if (isPlain && record->getExpression()->getNumElements() == 0)
      place(record);
    record->eraseFromParent();
  }
}
