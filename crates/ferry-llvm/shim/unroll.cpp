// Picks loops to unroll: those that keep small local arrays out of registers, and those of hot kernels.

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/CaptureTracking.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

using Loops = SmallSetVector<const Loop *, 8>;

struct Analyses {
  TargetLibraryInfoImpl libraries;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops;
  ScalarEvolution evolution;

  explicit Analyses(Function &function)
      : libraries(function.getParent()->getTargetTriple()), library(libraries), assumptions(function),
        dominators(function), loops(dominators), evolution(function, library, assumptions, dominators, loops) {}
};

/// With 0 copies, fully.
void requestUnrolling(const Loop &loop, unsigned copies) {
  LLVMContext &context = loop.getHeader()->getContext();
  SmallVector<Metadata *> request{MDString::get(context, copies ? "llvm.loop.unroll.count" : "llvm.loop.unroll.full")};
  if (copies)
    request.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), copies)));
  loop.setLoopID(
      makePostTransformationMetadata(context, loop.getLoopID(), {"llvm.loop.unroll."}, MDNode::get(context, request)));
}

struct Array {
  /// Those whose counters index it.
  Loops loops;
  /// Some index depends on more than such counters.
  bool stays = false;
};

/// How many operations that scalar evolution can't see through may lie between a counter and an index.
constexpr unsigned mostOpaqueSteps = 4;

bool followsCounters(const SCEV *index, Loops &loops, ScalarEvolution &evolution, unsigned steps);

/// Whether `value` becomes a constant once its operands do, as `i ^ 1` and `opposite[i]` will.
bool foldsWithCounters(Value *value, Loops &loops, ScalarEvolution &evolution, unsigned steps) {
  if (auto *load = dyn_cast<LoadInst>(value)) {
    auto *table = dyn_cast<GlobalVariable>(getUnderlyingObject(load->getPointerOperand()));
    const SCEV *offset = evolution.removePointerBase(evolution.getSCEV(load->getPointerOperand()));
    return table && table->isConstant() && table->hasDefinitiveInitializer() &&
           followsCounters(offset, loops, evolution, steps);
  }
  return isa<BinaryOperator, ICmpInst, SelectInst>(value) &&
         all_of(cast<User>(value)->operands(), [&](Value *operand) {
           return operand->getType()->isIntegerTy() &&
                  followsCounters(evolution.getSCEV(operand), loops, evolution, steps);
         });
}

/// Whether `index` is a constant in each copy once `loops`, which this adds to, are unrolled.
bool followsCounters(const SCEV *index, Loops &loops, ScalarEvolution &evolution, unsigned steps) {
  return !SCEVExprContains(index, [&](const SCEV *part) {
    if (auto *opaque = dyn_cast<SCEVUnknown>(part))
      return steps == 0 || !foldsWithCounters(opaque->getValue(), loops, evolution, steps - 1);
    auto *counter = dyn_cast<SCEVAddRecExpr>(part);
    if (!counter)
      return isa<SCEVCouldNotCompute>(part);
    loops.insert(counter->getLoop());
    return !evolution.getSmallConstantTripCount(counter->getLoop()) ||
           (hasUnrollTransformation(counter->getLoop()) & TM_Disable);
  });
}

void noteAccess(Array &array, const SCEV *offset, ScalarEvolution &evolution) {
  array.stays |= !followsCounters(offset, array.loops, evolution, mostOpaqueSteps);
}

MapVector<const AllocaInst *, Array> findArrays(Function &function, ScalarEvolution &evolution) {
  MapVector<const AllocaInst *, Array> arrays;
  for (Instruction &instruction : instructions(function)) {
    if (!instruction.mayReadOrWriteMemory())
      continue;
    for (Value *pointer : instruction.operands()) {
      SmallVector<const Value *> objects;
      if (pointer->getType()->isPointerTy())
        getUnderlyingObjects(pointer, objects);
      for (const Value *object : objects)
        if (auto *slot = dyn_cast<AllocaInst>(object))
          noteAccess(arrays[slot], evolution.removePointerBase(evolution.getSCEV(pointer)), evolution);
    }
  }
  return arrays;
}

uint64_t unrolledSize(const Loop *loop, const Loops &unrolled, ScalarEvolution &evolution) {
  auto size = [](const Loop *whole) {
    uint64_t sum = 0;
    for (const BasicBlock *block : whole->blocks())
      sum += block->size();
    return sum;
  };
  uint64_t body = size(loop);
  for (const Loop *inner : *loop)
    body = SaturatingAdd(body - size(inner), unrolledSize(inner, unrolled, evolution));
  uint64_t copies = unrolled.contains(loop) ? evolution.getSmallConstantTripCount(loop) : 1;
  return SaturatingMultiply(body, copies);
}

} // namespace

extern "C" void FerryUnrollOverArrays(LLVMValueRef handle, uint64_t bytes, uint64_t mostInstructions) {
  Function &function = *unwrap<Function>(handle);
  Analyses analyses(function);
  ScalarEvolution &evolution = analyses.evolution;

  Loops chosen;
  for (auto &[slot, array] : findArrays(function, evolution)) {
    std::optional<TypeSize> size = slot->getAllocationSize(function.getDataLayout());
    if (array.stays || array.loops.empty() || !size || *size > bytes ||
        PointerMayBeCaptured(slot, /*ReturnCaptures=*/true, /*MaxUsesToExplore=*/mostInstructions))
      continue;
    Loops tried = chosen;
    tried.insert_range(array.loops);
    auto fits = [&](const Loop *loop) { return unrolledSize(loop, tried, evolution) <= mostInstructions; };
    if (all_of(tried, fits)) {
      chosen = std::move(tried);
      bytes -= *size;
    }
  }
  for (const Loop *loop : chosen)
    requestUnrolling(*loop, 0);
}

extern "C" void FerryUnrollInnerLoops(LLVMValueRef handle, uint64_t whole, uint64_t step) {
  constexpr unsigned mostCopies = 8;
  Analyses analyses(*unwrap<Function>(handle));
  for (const Loop *loop : analyses.loops.getLoopsInPreorder()) {
    uint64_t trips = analyses.evolution.getSmallConstantTripCount(loop), size = 1;
    if (!loop->isInnermost() || !trips || hasUnrollTransformation(loop) != TM_Unspecified)
      continue;
    for (const BasicBlock *block : loop->blocks())
      for (const Instruction &instruction : *block) {
        auto *call = dyn_cast<CallInst>(&instruction);
        size += call && call->getCalledFunction() ? 1 + call->getCalledFunction()->getInstructionCount() : 1;
      }
    if (trips * size <= whole)
      requestUnrolling(*loop, 0);
    else if (2 * size <= step)
      requestUnrolling(*loop, bit_floor(std::min<uint64_t>(step / size, mostCopies)));
  }
}
