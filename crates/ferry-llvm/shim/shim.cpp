// What LLVM's C API lacks. src/shim.rs declares these functions.

#include "llvm-c/Core.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

extern "C" {

LLVMValueRef FerryExtractBlocks(LLVMBasicBlockRef *handles, size_t count) {
  ArrayRef<BasicBlock *> blocks(reinterpret_cast<BasicBlock **>(handles), count);
  CodeExtractor extractor(blocks, nullptr, false, nullptr, nullptr, nullptr, false,
                          /*AllowAlloca=*/true);
  return wrap(extractor.extractCodeRegion(CodeExtractorAnalysisCache(*blocks[0]->getParent())));
}

LLVMValueRef FerryCloneFunction(LLVMValueRef function) {
  ValueToValueMapTy map;
  return wrap(CloneFunction(unwrap<Function>(function), map));
}

LLVMValueRef FerryNvptxBuiltin(LLVMModuleRef module, const char *name) {
  Intrinsic::ID id = Intrinsic::getIntrinsicForClangBuiltin("nvvm", name);
  if (id == Intrinsic::not_intrinsic || Intrinsic::isOverloaded(id))
    return nullptr;
  return wrap(Intrinsic::getOrInsertDeclaration(unwrap(module), id));
}

LLVMBasicBlockRef FerrySplitBlock(LLVMValueRef first) {
  auto *instruction = unwrap<Instruction>(first);
  return wrap(instruction->getParent()->splitBasicBlock(instruction));
}

LLVMBasicBlockRef FerryMergeEdges(LLVMBasicBlockRef to, const LLVMBasicBlockRef *from, size_t count) {
  return wrap(SplitBlockPredecessors(unwrap(to), ArrayRef(reinterpret_cast<BasicBlock *const *>(from), count), ".edge"));
}

bool FerryIsSpeculatable(LLVMValueRef handle) {
  auto *instruction = unwrap<Instruction>(handle);
  return !instruction->mayReadOrWriteMemory() && isSafeToSpeculativelyExecute(instruction);
}

bool FerryIsLibraryFunction(LLVMValueRef handle) {
  Function *function = unwrap<Function>(handle);
  LibFunc known;
  return TargetLibraryInfoImpl(function->getParent()->getTargetTriple()).getLibFunc(*function, known);
}

bool FerryTouchesMemory(LLVMValueRef instruction) {
  return unwrap<Instruction>(instruction)->mayReadOrWriteMemory();
}

void FerryMakePlain(LLVMValueRef handle) {
  auto *atomic = unwrap<Instruction>(handle);
  if (auto *update = dyn_cast<AtomicRMWInst>(atomic))
    lowerAtomicRMWInst(update);
  else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(atomic))
    lowerAtomicCmpXchgInst(exchange);
  else if (auto *load = dyn_cast<LoadInst>(atomic))
    load->setAtomic(AtomicOrdering::NotAtomic);
  else
    cast<StoreInst>(atomic)->setAtomic(AtomicOrdering::NotAtomic);
}

bool FerryInlineCall(LLVMValueRef call) {
  InlineFunctionInfo info;
  return InlineFunction(*unwrap<CallBase>(call), info, /*MergeAttributes=*/true).isSuccess();
}

LLVMValueRef FerryInvokeToCall(LLVMValueRef invoke) {
  return wrap(changeToCall(unwrap<InvokeInst>(invoke)));
}

LLVMValueRef FerryAppendArgument(LLVMValueRef handle, LLVMValueRef argument) {
  auto *call = unwrap<CallBase>(handle);
  SmallVector<Value *> arguments(call->args());
  SmallVector<Type *> parameters(call->getFunctionType()->params());
  AttributeList attributes = call->getAttributes();
  SmallVector<AttributeSet> each;
  for (unsigned index = 0; index < arguments.size(); index++)
    each.push_back(attributes.getParamAttrs(index));
  each.insert(each.begin() + parameters.size(), AttributeSet());
  arguments.insert(arguments.begin() + parameters.size(), unwrap(argument));
  parameters.push_back(unwrap(argument)->getType());
  FunctionCallee callee(FunctionType::get(call->getType(), parameters, call->getFunctionType()->isVarArg()),
                        call->getCalledOperand());
  CallBase *longer;
  if (auto *invoke = dyn_cast<InvokeInst>(call))
    longer = InvokeInst::Create(callee, invoke->getNormalDest(), invoke->getUnwindDest(), arguments);
  else
    longer = CallInst::Create(callee, arguments);
  longer->setAttributes(AttributeList::get(call->getContext(), attributes.getFnAttrs(), attributes.getRetAttrs(), each));
  ReplaceInstWithInst(call, longer);
  return wrap(longer);
}

void FerryChangeToUnreachable(LLVMValueRef first) {
  changeToUnreachable(unwrap<Instruction>(first));
}

void FerryRemoveDeadBlocks(LLVMValueRef handle) {
  auto *function = unwrap<Function>(handle);
  for (BasicBlock &block : *function) {
    SimplifyInstructionsInBlock(&block);
    ConstantFoldTerminator(&block);
  }
  removeUnreachableBlocks(*function);
}

void FerryRemoveUnreachableBlocks(LLVMValueRef function) {
  EliminateUnreachableBlocks(*unwrap<Function>(function));
}

void FerryMoveBefore(LLVMValueRef instruction, LLVMValueRef before) {
  unwrap<Instruction>(instruction)->moveBefore(unwrap<Instruction>(before)->getIterator());
}

void FerryMoveBody(LLVMValueRef from, LLVMValueRef to) {
  auto *source = unwrap<Function>(from), *target = unwrap<Function>(to);
  target->splice(target->end(), source);
  target->setSubprogram(source->getSubprogram());
  source->setSubprogram(nullptr);
}

void FerryDeleteBody(LLVMValueRef handle) {
  auto *function = unwrap<Function>(handle);
  function->deleteBody();
  function->setComdat(nullptr);
}

bool FerryMaterialize(LLVMValueRef function) {
  return !errorToBool(unwrap<Function>(function)->materialize());
}

bool FerryMaterializeAll(LLVMModuleRef module) {
  return !errorToBool(unwrap(module)->materializeAll());
}

bool FerryLinkNeeded(LLVMModuleRef into, LLVMModuleRef from) {
  return !Linker::linkModules(*unwrap(into), std::unique_ptr<Module>(unwrap(from)),
                              Linker::LinkOnlyNeeded);
}

void FerryExpandConstantUsers(LLVMValueRef constant) {
  convertUsersOfConstantsToInstructions({unwrap<Constant>(constant)});
}

void FerryRemoveDeadConstantUsers(LLVMValueRef constant) {
  unwrap<Constant>(constant)->removeDeadConstantUsers();
}

bool FerryCastIsValid(LLVMOpcode opcode, LLVMTypeRef from, LLVMTypeRef to) {
  static const std::pair<LLVMOpcode, Instruction::CastOps> casts[] = {
#define HANDLE_CAST_INST(number, name, Class) {LLVM##name, Instruction::name},
#include "llvm/IR/Instruction.def"
  };
  for (auto [name, cast] : casts)
    if (name == opcode)
      return from == to || CastInst::castIsValid(cast, unwrap(from), unwrap(to));
  return false;
}

bool FerryConstantOffset(LLVMModuleRef module, LLVMValueRef gep, int64_t *offset) {
  APInt total(64, 0);
  bool known = unwrap<GEPOperator>(gep)->accumulateConstantOffset(unwrap(module)->getDataLayout(), total);
  *offset = total.getSExtValue();
  return known;
}

void FerrySetGlobalAttribute(LLVMValueRef global, const char *key, const char *value) {
  unwrap<GlobalVariable>(global)->addAttribute(key, value);
}

LLVMAttributeRef FerryGetGlobalAttribute(LLVMValueRef global, const char *key) {
  return wrap(unwrap<GlobalVariable>(global)->getAttribute(key));
}

void FerryAddConstructor(LLVMModuleRef module, LLVMValueRef function, int priority) {
  appendToGlobalCtors(*unwrap(module), unwrap<Function>(function), priority);
}

void FerryAddUsed(LLVMModuleRef module, LLVMValueRef global) {
  appendToUsed(*unwrap(module), {unwrap<GlobalValue>(global)});
}

void FerryEraseNamedMetadata(LLVMModuleRef module, const char *name) {
  if (NamedMDNode *node = unwrap(module)->getNamedMetadata(name))
    node->eraseFromParent();
}

// A compile unit's emission kind has no setter, so each unit gets a twin.
void FerrySetEmissionKind(LLVMModuleRef handle, unsigned kind) {
  Module *module = unwrap(handle);
  NamedMDNode *units = module->getNamedMetadata("llvm.dbg.cu");
  if (!units)
    return;
  DenseMap<DICompileUnit *, DICompileUnit *> twins;
  for (unsigned i = 0; i < units->getNumOperands(); i++) {
    auto *unit = cast<DICompileUnit>(units->getOperand(i));
    auto *twin = DICompileUnit::getDistinct(
        module->getContext(), unit->getSourceLanguage(), unit->getFile(), unit->getProducer(),
        unit->isOptimized(), "", 0, "", static_cast<DICompileUnit::DebugEmissionKind>(kind),
        nullptr, nullptr, nullptr, nullptr, nullptr, 0, false, false,
        DICompileUnit::DebugNameTableKind::None, false, "", "");
    twins[unit] = twin;
    units->setOperand(i, twin);
  }
  auto adopt = [&](DISubprogram *subprogram) {
    if (auto *twin = subprogram ? twins.lookup(subprogram->getUnit()) : nullptr)
      subprogram->replaceUnit(twin);
  };
  for (Function &function : *module) {
    adopt(function.getSubprogram());
    for (BasicBlock &block : function)
      for (Instruction &instruction : block)
        for (DILocation *at = instruction.getDebugLoc().get(); at; at = at->getInlinedAt())
          adopt(at->getScope()->getSubprogram());
  }
}

// The C API's default is the obsolete .ctors section.
void FerryUseInitArray(TargetMachine *machine) { machine->Options.UseInitArray = true; }

// Fails if anything else still uses it.
bool FerryEraseGlobal(LLVMValueRef handle) {
  auto *global = unwrap<GlobalValue>(handle);
  if (auto *function = dyn_cast<Function>(global))
    function->deleteBody();
  else if (auto *variable = dyn_cast<GlobalVariable>(global))
    variable->setInitializer(nullptr);
  global->removeDeadConstantUsers();
  if (!global->use_empty())
    return false;
  global->eraseFromParent();
  return true;
}

LLVMMetadataRef FerryDistinctNode(LLVMContextRef context) {
  return wrap(MDNode::getDistinct(*unwrap(context), {}));
}

void FerryDropPoisonFlags(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->dropPoisonGeneratingAnnotations();
}

void FerryChangeType(LLVMValueRef value, LLVMTypeRef type) { unwrap(value)->mutateType(unwrap(type)); }

void FerryCopyDebugScope(LLVMValueRef to, LLVMValueRef from) {
  auto *function = unwrap<Function>(to);
  DISubprogram *model = unwrap<Function>(from)->getSubprogram();
  if (!model)
    return;
  LLVMContext &context = function->getContext();
  auto *type = DISubroutineType::get(context, DINode::FlagZero, 0, MDTuple::get(context, {nullptr}));
  function->setSubprogram(DISubprogram::getDistinct(
      context, model->getFile(), function->getName(), "", model->getFile(), model->getLine(), type,
      model->getLine(), nullptr, 0, 0, DINode::FlagArtificial,
      DISubprogram::SPFlagDefinition | DISubprogram::SPFlagLocalToUnit, model->getUnit()));
}
char *FerryDemangle(const char *name) { return strdup(demangle(name).c_str()); }

const char *FerryScopeName(LLVMMetadataRef scope, size_t *length) {
  StringRef name = unwrap<DILocalScope>(scope)->getSubprogram()->getName();
  *length = name.size();
  return name.data();
}
}
