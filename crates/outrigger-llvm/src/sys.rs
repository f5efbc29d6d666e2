//! The C functions that this crate uses, as declared in `llvm-c/`.

use std::ffi::{c_char, c_int, c_uint, c_void};

/// Any of LLVM's `...Ref` types.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Bool = c_int;

/// Calls a function of the loaded library.
macro_rules! llvm {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        // Calls nest in each other's arguments.
        #[allow(unused_unsafe)]
        // SAFETY: the table's signatures are LLVM's, which keeps them stable. Each caller checks the kinds of its
        // handles and passes lengths with their own buffers; the crate's docs give the rule for erased objects.
        unsafe { ($crate::library::functions().$function)($($argument),*) }
    }};
}
pub(crate) use llvm;

/// Calls a function that the loaded library may lack.
macro_rules! offered {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: as for `llvm!`.
        $crate::library::functions().$function.map(|function| unsafe { function($($argument),*) })
    };
}
pub(crate) use offered;

/// Copies text that LLVM owns. `get` returns the start and stores the length.
pub fn text(get: impl FnOnce(*mut usize) -> Text) -> String {
    String::from_utf8_lossy(&bytes(get)).into_owned()
}

/// Copies bytes that LLVM owns. `get` returns the start and stores the length.
pub fn bytes(get: impl FnOnce(*mut usize) -> Text) -> Vec<u8> {
    let mut length = 0;
    let start = get(&raw mut length);
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: LLVM has just returned this range.
    unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec()
}

/// As [`text`], for the functions whose length is an `unsigned`.
pub fn short_text(get: impl FnOnce(*mut c_uint) -> Text) -> String {
    text(|length| {
        let mut short = 0;
        let start = get(&raw mut short);
        // SAFETY: `bytes` passes the address of its own local.
        unsafe { *length = short as usize };
        start
    })
}

/// Copies a C string that LLVM owns.
pub fn c_text(start: Text) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: LLVM's messages end in a NUL.
    unsafe { std::ffi::CStr::from_ptr(start) }
        .to_string_lossy()
        .into_owned()
}

/// Copies and frees a message that LLVM allocated for us.
pub fn take_message(start: *mut c_char) -> String {
    let message = c_text(start);
    llvm!(LLVMDisposeMessage(start));
    message
}

/// Copies and frees a memory buffer.
pub fn take_buffer(buffer: Ref) -> Vec<u8> {
    let (start, length) = (
        llvm!(LLVMGetBufferStart(buffer)),
        llvm!(LLVMGetBufferSize(buffer)),
    );
    // SAFETY: the buffer holds that many bytes until it is disposed of below.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec();
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// A name for LLVM, which cannot hold a NUL.
pub fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// The name of an unnamed value.
pub const UNNAMED: Text = c"".as_ptr();

/// Collects one of LLVM's linked lists, so that the caller may edit it.
pub fn list(first: Ref, next: impl Fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    let some = |item: Ref| (!item.is_null()).then_some(item);
    std::iter::successors(some(first), move |&item| some(next(item)))
}

macro_rules! functions {
    (
        offered { $($offered:ident($($given:ty),*) $(-> $gives:ty)?;)* }
        $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*
    ) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub struct Functions {
            $(pub $offered: Option<unsafe extern "C" fn($($given),*) $(-> $gives)?>,)*
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            /// Fails with the name of a function that nothing works without.
            pub fn find(library: &'static libloading::Library) -> Result<Self, &'static str> {
                // SAFETY: the signatures are LLVM's, and the library is never unloaded.
                unsafe {
                    Ok(Self {
                        $($offered: library.get(stringify!($offered).as_bytes()).ok().map(|found| *found),)*
                        $($name: *library.get(stringify!($name).as_bytes()).map_err(|_| stringify!($name))?,)*
                    })
                }
            }
        }
    };
}

functions! {
    // Only some versions have these, or only one command needs them.
    offered {
        LLVMIsAUncondBrInst(Ref) -> Ref;
        LLVMIsACondBrInst(Ref) -> Ref;
        LLVMCreateDenormalFPEnvAttribute(Ref, c_int, c_int, c_int, c_int) -> Ref;
        LLVMCreateDisasmCPUFeatures(Text, Text, Text, Ref, c_int, Ref, Ref) -> Ref;
        LLVMDisasmInstruction(Ref, *const u8, u64, u64, *mut c_char, usize) -> usize;
        LLVMDisasmDispose(Ref);
    }

    LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMDisposeMessage(*mut c_char);
    LLVMGetErrorMessage(Ref) -> *mut c_char;
    LLVMDisposeErrorMessage(*mut c_char);

    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, Ref), Ref);
    LLVMGetDiagInfoDescription(Ref) -> *mut c_char;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMGetMDKindIDInContext(Ref, Text, c_uint) -> c_uint;
    LLVMGetSyncScopeID(Ref, Text, usize) -> c_uint;

    LLVMCreateMemoryBufferWithMemoryRange(Text, usize, Text, Bool) -> Ref;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);

    LLVMModuleCreateWithNameInContext(Text, Ref) -> Ref;
    LLVMParseBitcodeInContext2(Ref, Ref, *mut Ref) -> Bool;
    LLVMGetBitcodeModuleInContext2(Ref, Ref, *mut Ref) -> Bool;
    LLVMParseIRInContext2(Ref, Ref, *mut Ref, *mut *mut c_char) -> Bool;
    LLVMCloneModule(Ref) -> Ref;
    LLVMLinkModules2(Ref, Ref) -> Bool;
    LLVMDisposeModule(Ref);
    LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    LLVMPrintModuleToString(Ref) -> *mut c_char;
    LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> Bool;
    LLVMGetTarget(Ref) -> Text;
    LLVMSetTarget(Ref, Text);
    LLVMGetDataLayoutStr(Ref) -> Text;
    LLVMSetDataLayout(Ref, Text);
    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMAddModuleFlag(Ref, c_int, Text, usize, Ref);
    LLVMStripModuleDebugInfo(Ref) -> Bool;
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetFirstGlobal(Ref) -> Ref;
    LLVMGetNextGlobal(Ref) -> Ref;
    LLVMGetFirstGlobalAlias(Ref) -> Ref;
    LLVMGetNextGlobalAlias(Ref) -> Ref;
    LLVMGetNamedFunctionWithLength(Ref, Text, usize) -> Ref;
    LLVMGetNamedGlobalWithLength(Ref, Text, usize) -> Ref;
    LLVMGetNamedGlobalAlias(Ref, Text, usize) -> Ref;
    LLVMAddFunction(Ref, Text, Ref) -> Ref;
    LLVMAddGlobalInAddressSpace(Ref, Ref, Text, c_uint) -> Ref;
    LLVMLookupIntrinsicID(Text, usize) -> c_uint;
    LLVMGetIntrinsicDeclaration(Ref, c_uint, *const Ref, usize) -> Ref;

    LLVMCreateFunctionPassManagerForModule(Ref) -> Ref;
    LLVMRunFunctionPassManager(Ref, Ref) -> Bool;
    LLVMDisposePassManager(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMPassBuilderOptionsSetLoopVectorization(Ref, Bool);
    LLVMPassBuilderOptionsSetSLPVectorization(Ref, Bool);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMRunPassesOnFunction(Ref, Text, Ref, Ref) -> Ref;

    LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> Bool;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> Bool;
    LLVMABISizeOfType(Ref, Ref) -> u64;
    LLVMStoreSizeOfType(Ref, Ref) -> u64;
    LLVMOffsetOfElement(Ref, Ref, c_uint) -> u64;

    LLVMVoidTypeInContext(Ref) -> Ref;
    LLVMIntTypeInContext(Ref, c_uint) -> Ref;
    LLVMHalfTypeInContext(Ref) -> Ref;
    LLVMFloatTypeInContext(Ref) -> Ref;
    LLVMDoubleTypeInContext(Ref) -> Ref;
    LLVMPointerTypeInContext(Ref, c_uint) -> Ref;
    LLVMArrayType2(Ref, u64) -> Ref;
    LLVMVectorType(Ref, c_uint) -> Ref;
    LLVMFunctionType(Ref, *const Ref, c_uint, Bool) -> Ref;
    LLVMGetTypeKind(Ref) -> c_int;
    LLVMGetTypeContext(Ref) -> Ref;
    LLVMGetIntTypeWidth(Ref) -> c_uint;
    LLVMGetPointerAddressSpace(Ref) -> c_uint;
    LLVMGetElementType(Ref) -> Ref;
    LLVMGetArrayLength2(Ref) -> u64;
    LLVMGetVectorSize(Ref) -> c_uint;
    LLVMCountStructElementTypes(Ref) -> c_uint;
    LLVMGetStructElementTypes(Ref, *mut Ref);
    LLVMGetReturnType(Ref) -> Ref;
    LLVMCountParamTypes(Ref) -> c_uint;
    LLVMGetParamTypes(Ref, *mut Ref);
    LLVMPrintTypeToString(Ref) -> *mut c_char;

    LLVMTypeOf(Ref) -> Ref;
    LLVMGetValueKind(Ref) -> c_int;
    LLVMIsAInstruction(Ref) -> Ref;
    LLVMIsAArgument(Ref) -> Ref;
    LLVMIsABasicBlock(Ref) -> Ref;
    LLVMIsAFunction(Ref) -> Ref;
    LLVMIsAGlobalAlias(Ref) -> Ref;
    LLVMIsAGlobalVariable(Ref) -> Ref;
    LLVMIsAConstantExpr(Ref) -> Ref;
    LLVMIsAConstantArray(Ref) -> Ref;
    LLVMIsAConstantStruct(Ref) -> Ref;
    LLVMIsAConstantVector(Ref) -> Ref;
    LLVMIsAConstantDataSequential(Ref) -> Ref;
    LLVMIsAConstantAggregateZero(Ref) -> Ref;
    LLVMIsAConstantPointerNull(Ref) -> Ref;
    LLVMIsAUndefValue(Ref) -> Ref;
    LLVMIsAConstantInt(Ref) -> Ref;
    LLVMIsAConstantFP(Ref) -> Ref;
    LLVMIsAMDString(Ref) -> Ref;
    LLVMIsAValueAsMetadata(Ref) -> Ref;
    LLVMIsAInlineAsm(Ref) -> Ref;
    LLVMGetValueName2(Ref, *mut usize) -> Text;
    LLVMSetValueName2(Ref, Text, usize);
    LLVMPrintValueToString(Ref) -> *mut c_char;
    LLVMReplaceAllUsesWith(Ref, Ref);
    LLVMGetFirstUse(Ref) -> Ref;
    LLVMGetNextUse(Ref) -> Ref;
    LLVMGetUser(Ref) -> Ref;
    LLVMGetNumOperands(Ref) -> c_int;
    LLVMGetOperand(Ref, c_uint) -> Ref;
    LLVMSetOperand(Ref, c_uint, Ref);
    LLVMIsConstant(Ref) -> Bool;
    LLVMGetInlineAsm(Ref, Text, usize, Text, usize, Bool, Bool, c_int, Bool) -> Ref;
    LLVMGetInlineAsmAsmString(Ref, *mut usize) -> Text;
    LLVMGetInlineAsmConstraintString(Ref, *mut usize) -> Text;

    LLVMConstInt(Ref, u64, Bool) -> Ref;
    LLVMConstReal(Ref, f64) -> Ref;
    LLVMConstNull(Ref) -> Ref;
    LLVMGetPoison(Ref) -> Ref;
    LLVMConstIntGetZExtValue(Ref) -> u64;
    LLVMConstIntGetSExtValue(Ref) -> i64;
    LLVMConstStringInContext2(Ref, Text, usize, Bool) -> Ref;
    LLVMConstStructInContext(Ref, *const Ref, c_uint, Bool) -> Ref;
    LLVMConstNamedStruct(Ref, *const Ref, c_uint) -> Ref;
    LLVMConstArray2(Ref, *const Ref, u64) -> Ref;
    LLVMConstVector(*const Ref, c_uint) -> Ref;
    LLVMGetAggregateElement(Ref, c_uint) -> Ref;
    LLVMGetRawDataValues(Ref, *mut usize) -> Text;
    LLVMGetConstOpcode(Ref) -> c_int;
    LLVMConstGEPWithNoWrapFlags(Ref, Ref, *const Ref, c_uint, c_uint) -> Ref;
    LLVMConstPtrToInt(Ref, Ref) -> Ref;
    LLVMConstIntToPtr(Ref, Ref) -> Ref;
    LLVMConstTrunc(Ref, Ref) -> Ref;
    LLVMConstBitCast(Ref, Ref) -> Ref;
    LLVMConstAddrSpaceCast(Ref, Ref) -> Ref;
    LLVMConstAdd(Ref, Ref) -> Ref;
    LLVMConstSub(Ref, Ref) -> Ref;
    LLVMConstXor(Ref, Ref) -> Ref;

    LLVMGetGlobalParent(Ref) -> Ref;
    LLVMGlobalGetValueType(Ref) -> Ref;
    LLVMIsDeclaration(Ref) -> Bool;
    LLVMGetLinkage(Ref) -> c_int;
    LLVMSetLinkage(Ref, c_int);
    LLVMSetVisibility(Ref, c_int);
    LLVMSetSection(Ref, Text);
    LLVMGetSection(Ref) -> Text;
    LLVMHasPersonalityFn(Ref) -> Bool;
    LLVMGetPersonalityFn(Ref) -> Ref;
    LLVMSetPersonalityFn(Ref, Ref);
    LLVMSetExternallyInitialized(Ref, Bool);
    LLVMGetUnnamedAddress(Ref) -> c_int;
    LLVMSetUnnamedAddress(Ref, c_int);
    LLVMGetAlignment(Ref) -> c_uint;
    LLVMSetAlignment(Ref, c_uint);
    LLVMGetInitializer(Ref) -> Ref;
    LLVMSetInitializer(Ref, Ref);
    LLVMIsGlobalConstant(Ref) -> Bool;
    LLVMSetGlobalConstant(Ref, Bool);
    LLVMIsThreadLocal(Ref) -> Bool;
    LLVMSetThreadLocal(Ref, Bool);
    LLVMAliasGetAliasee(Ref) -> Ref;
    LLVMDeleteGlobal(Ref);
    LLVMDeleteFunction(Ref);
    LLVMCountParams(Ref) -> c_uint;
    LLVMGetParam(Ref, c_uint) -> Ref;
    LLVMGetFunctionCallConv(Ref) -> c_uint;
    LLVMSetFunctionCallConv(Ref, c_uint);

    LLVMGetEnumAttributeKindForName(Text, usize) -> c_uint;
    LLVMCreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    LLVMCreateTypeAttribute(Ref, c_uint, Ref) -> Ref;
    LLVMIsTypeAttribute(Ref) -> c_int;
    LLVMGetTypeAttributeValue(Ref) -> Ref;
    LLVMCreateStringAttribute(Ref, Text, c_uint, Text, c_uint) -> Ref;
    LLVMIsStringAttribute(Ref) -> Bool;
    LLVMGetEnumAttributeKind(Ref) -> c_uint;
    LLVMGetEnumAttributeValue(Ref) -> u64;
    LLVMGetStringAttributeKind(Ref, *mut c_uint) -> Text;
    LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
    LLVMGetAttributeCountAtIndex(Ref, c_uint) -> c_uint;
    LLVMGetAttributesAtIndex(Ref, c_uint, *mut Ref);
    LLVMRemoveStringAttributeAtIndex(Ref, c_uint, Text, c_uint);
    LLVMRemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    LLVMAddCallSiteAttribute(Ref, c_uint, Ref);
    LLVMGetCallSiteAttributeCount(Ref, c_uint) -> c_uint;
    LLVMGetCallSiteAttributes(Ref, c_uint, *mut Ref);
    LLVMRemoveCallSiteEnumAttribute(Ref, c_uint, c_uint);

    LLVMAppendBasicBlockInContext(Ref, Ref, Text) -> Ref;
    LLVMAppendExistingBasicBlock(Ref, Ref);
    LLVMRemoveBasicBlockFromParent(Ref);
    LLVMMoveBasicBlockBefore(Ref, Ref);
    LLVMGetFirstBasicBlock(Ref) -> Ref;
    LLVMGetNextBasicBlock(Ref) -> Ref;
    LLVMGetBasicBlockParent(Ref) -> Ref;
    LLVMBasicBlockAsValue(Ref) -> Ref;
    LLVMValueAsBasicBlock(Ref) -> Ref;
    LLVMGetBasicBlockTerminator(Ref) -> Ref;
    LLVMGetFirstInstruction(Ref) -> Ref;
    LLVMGetNextInstruction(Ref) -> Ref;
    LLVMGetPreviousInstruction(Ref) -> Ref;

    LLVMGetInstructionOpcode(Ref) -> c_int;
    LLVMGetParamParent(Ref) -> Ref;
    LLVMGetInstructionParent(Ref) -> Ref;
    LLVMInstructionClone(Ref) -> Ref;
    LLVMInstructionRemoveFromParent(Ref);
    LLVMInstructionEraseFromParent(Ref);
    LLVMGetICmpPredicate(Ref) -> c_int;
    LLVMGetFCmpPredicate(Ref) -> c_int;
    LLVMGetCondition(Ref) -> Ref;
    LLVMGetNumSuccessors(Ref) -> c_uint;
    LLVMGetSuccessor(Ref, c_uint) -> Ref;
    LLVMSetSuccessor(Ref, c_uint, Ref);
    LLVMGetSwitchCaseValue(Ref, c_uint) -> Ref;
    LLVMCountIncoming(Ref) -> c_uint;
    LLVMGetIncomingBlock(Ref, c_uint) -> Ref;
    LLVMAddIncoming(Ref, *const Ref, *const Ref, c_uint);
    LLVMGetCalledValue(Ref) -> Ref;
    LLVMGetCalledFunctionType(Ref) -> Ref;
    LLVMGetNumArgOperands(Ref) -> c_uint;
    LLVMSetInstructionCallConv(Ref, c_uint);
    LLVMGetAllocatedType(Ref) -> Ref;
    LLVMGetGEPSourceElementType(Ref) -> Ref;
    LLVMGEPGetNoWrapFlags(Ref) -> c_uint;
    LLVMGetNumIndices(Ref) -> c_uint;
    LLVMGetIndices(Ref) -> *const c_uint;
    LLVMGetNumMaskElements(Ref) -> c_uint;
    LLVMGetMaskValue(Ref, c_uint) -> c_int;
    LLVMSetNUW(Ref, Bool);
    LLVMSetNSW(Ref, Bool);
    LLVMGetIsDisjoint(Ref) -> Bool;
    LLVMGetVolatile(Ref) -> Bool;
    LLVMGetOrdering(Ref) -> c_int;
    LLVMSetOrdering(Ref, c_int);
    LLVMGetCmpXchgSuccessOrdering(Ref) -> c_int;
    LLVMGetAtomicRMWBinOp(Ref) -> c_int;
    LLVMGetCmpXchgFailureOrdering(Ref) -> c_int;
    LLVMGetAtomicSyncScopeID(Ref) -> c_uint;
    LLVMSetAtomicSyncScopeID(Ref, c_uint);
    LLVMCanValueUseFastMathFlags(Ref) -> Bool;
    LLVMGetFastMathFlags(Ref) -> c_uint;
    LLVMSetFastMathFlags(Ref, c_uint);
    LLVMGetMetadata(Ref, c_uint) -> Ref;
    LLVMSetMetadata(Ref, c_uint, Ref);
    LLVMInstructionGetAllMetadataOtherThanDebugLoc(Ref, *mut usize) -> Ref;
    LLVMGlobalCopyAllMetadata(Ref, *mut usize) -> Ref;
    LLVMValueMetadataEntriesGetKind(Ref, c_uint) -> c_uint;
    LLVMValueMetadataEntriesGetMetadata(Ref, c_uint) -> Ref;
    LLVMDisposeValueMetadataEntries(Ref);

    LLVMCreateBuilderInContext(Ref) -> Ref;
    LLVMDisposeBuilder(Ref);
    LLVMPositionBuilderAtEnd(Ref, Ref);
    LLVMPositionBuilder(Ref, Ref, Ref);
    LLVMGetInsertBlock(Ref) -> Ref;
    LLVMSetCurrentDebugLocation2(Ref, Ref);
    LLVMInsertIntoBuilder(Ref, Ref);
    LLVMBuildRetVoid(Ref) -> Ref;
    LLVMBuildRet(Ref, Ref) -> Ref;
    LLVMBuildBr(Ref, Ref) -> Ref;
    LLVMBuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    LLVMBuildUnreachable(Ref) -> Ref;
    LLVMBuildBinOp(Ref, c_int, Ref, Ref, Text) -> Ref;
    LLVMBuildFNeg(Ref, Ref, Text) -> Ref;
    LLVMBuildCast(Ref, c_int, Ref, Ref, Text) -> Ref;
    LLVMBuildIntCast2(Ref, Ref, Ref, Bool, Text) -> Ref;
    LLVMBuildICmp(Ref, c_int, Ref, Ref, Text) -> Ref;
    LLVMBuildFCmp(Ref, c_int, Ref, Ref, Text) -> Ref;
    LLVMBuildSelect(Ref, Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildFreeze(Ref, Ref, Text) -> Ref;
    LLVMBuildPhi(Ref, Ref, Text) -> Ref;
    LLVMBuildCall2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    LLVMBuildInvoke2(Ref, Ref, Ref, *const Ref, c_uint, Ref, Ref, Text) -> Ref;
    LLVMBuildResume(Ref, Ref) -> Ref;
    LLVMBuildLandingPad(Ref, Ref, Ref, u32, Text) -> Ref;
    LLVMSetCleanup(Ref, i32);
    LLVMBuildAlloca(Ref, Ref, Text) -> Ref;
    LLVMBuildLoad2(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildStore(Ref, Ref, Ref) -> Ref;
    LLVMBuildGEP2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    LLVMBuildAtomicCmpXchg(Ref, Ref, Ref, Ref, c_int, c_int, Bool) -> Ref;
    LLVMBuildFence(Ref, c_int, Bool, Text) -> Ref;
    LLVMBuildAtomicRMW(Ref, c_int, Ref, Ref, c_int, Bool) -> Ref;
    LLVMBuildExtractValue(Ref, Ref, c_uint, Text) -> Ref;
    LLVMBuildInsertValue(Ref, Ref, Ref, c_uint, Text) -> Ref;
    LLVMBuildExtractElement(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildInsertElement(Ref, Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildShuffleVector(Ref, Ref, Ref, Ref, Text) -> Ref;

    LLVMMDStringInContext2(Ref, Text, usize) -> Ref;
    LLVMMetadataAsValue(Ref, Ref) -> Ref;
    LLVMValueAsMetadata(Ref) -> Ref;
    LLVMMDNodeInContext2(Ref, *const Ref, usize) -> Ref;
    LLVMGetMDNodeNumOperands(Ref) -> c_uint;
    LLVMGetMDNodeOperands(Ref, *mut Ref);
    LLVMGetMDString(Ref, *mut c_uint) -> Text;
    LLVMIsAMDNode(Ref) -> Ref;
    LLVMGetMetadataKind(Ref) -> c_uint;
    LLVMGetDINodeTag(Ref) -> u16;
    LLVMDITypeGetSizeInBits(Ref) -> u64;
    LLVMDITypeGetOffsetInBits(Ref) -> u64;
    LLVMDITypeGetAlignInBits(Ref) -> u32;
    LLVMDIGlobalVariableExpressionGetVariable(Ref) -> Ref;
    LLVMGetSubprogram(Ref) -> Ref;
    LLVMSetSubprogram(Ref, Ref);
    LLVMDISubprogramGetLine(Ref) -> c_uint;
    LLVMInstructionGetDebugLoc(Ref) -> Ref;
    LLVMInstructionSetDebugLoc(Ref, Ref);
    LLVMDILocationGetLine(Ref) -> c_uint;
    LLVMDILocationGetColumn(Ref) -> c_uint;
    LLVMDILocationGetScope(Ref) -> Ref;
    LLVMDILocationGetInlinedAt(Ref) -> Ref;
    LLVMDIScopeGetFile(Ref) -> Ref;
    LLVMDIFileGetDirectory(Ref, *mut c_uint) -> Text;
    LLVMDIFileGetFilename(Ref, *mut c_uint) -> Text;
    LLVMCreateDIBuilderDisallowUnresolved(Ref) -> Ref;
    LLVMReplaceMDNodeOperandWith(Ref, c_uint, Ref);
    LLVMCreateDIBuilder(Ref) -> Ref;
    LLVMDIBuilderFinalize(Ref);
    LLVMDisposeDIBuilder(Ref);
    LLVMDIBuilderCreateFile(Ref, Text, usize, Text, usize) -> Ref;
    LLVMDIBuilderCreateCompileUnit(
        Ref, c_int, Ref, Text, usize, Bool, Text, usize, c_uint, Text, usize, c_int, c_uint, Bool, Bool,
        Text, usize, Text, usize
    ) -> Ref;
    LLVMDIBuilderCreateSubroutineType(Ref, Ref, *const Ref, c_uint, c_int) -> Ref;
    LLVMDIBuilderCreateFunction(
        Ref, Ref, Text, usize, Text, usize, Ref, c_uint, Ref, Bool, Bool, c_uint, c_int, Bool
    ) -> Ref;
    LLVMDIBuilderCreateLexicalBlockFile(Ref, Ref, Ref, c_uint) -> Ref;
    LLVMDIBuilderCreateDebugLocation(Ref, c_uint, c_uint, Ref, Ref) -> Ref;
}
