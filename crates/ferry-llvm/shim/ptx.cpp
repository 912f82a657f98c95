// Runs the code generator for a GPU.

#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

/// Machine sinking moves arithmetic past a library function's branches but leaves its loads, so their
/// results all stay in registers. It can't weigh that, as only `ptxas` allocates registers.
struct PassesWithoutSinking : legacy::PassManager {
  void add(Pass *pass) override {
    if (pass->getPassID() == &MachineSinkingLegacyID)
      delete pass;
    else
      legacy::PassManager::add(pass);
  }
};

} // namespace

/// Null if the target has no assembly printer.
extern "C" LLVMMemoryBufferRef FerryEmitPtx(TargetMachine *machine, LLVMModuleRef handle) {
  SmallString<0> text;
  raw_svector_ostream stream(text);
  PassesWithoutSinking passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile))
    return nullptr;
  Module &module = *unwrap(handle);
  module.setDataLayout(machine->createDataLayout());
  passes.run(module);
  return wrap(MemoryBuffer::getMemBufferCopy(text).release());
}
