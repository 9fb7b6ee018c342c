/* What builder.rs does, through LLVM's C API. */
#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("bench", context);
  LLVMBuilderRef b = LLVMCreateBuilderInContext(context);
  LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
  for (int number = 0, count = atoi(argv[1]); number < count; number++) {
    char name[16];
    sprintf(name, "f%d", number);
    LLVMValueRef function = LLVMAddFunction(module, name, LLVMFunctionType(i32, &i32, 1, 0));
    LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(context, function, "entry"));
    LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(context, function, "end");
    LLVMValueRef slot = LLVMBuildAlloca(b, i32, ""), value = LLVMGetParam(function, 0);
    for (int step = 0; step < 20; step++) {
      LLVMBuildStore(b, value, slot);
      LLVMValueRef old = LLVMBuildLoad2(b, i32, slot, "");
      value = LLVMBuildAdd(b, old, LLVMConstInt(i32, number + step, 0), "");
      LLVMBasicBlockRef next = LLVMAppendBasicBlockInContext(context, function, "next");
      LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntSLT, value, old, ""), end, next);
      LLVMPositionBuilderAtEnd(b, next);
    }
    LLVMBuildRet(b, value);
    LLVMPositionBuilderAtEnd(b, end);
    LLVMBuildRet(b, LLVMConstInt(i32, 0, 0));
  }
  return LLVMVerifyModule(module, LLVMPrintMessageAction, NULL) || LLVMWriteBitcodeToFile(module, "out");
}
