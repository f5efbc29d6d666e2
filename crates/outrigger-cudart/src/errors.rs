//! The runtime's error codes, their names, and each thread's last one.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

use crate::call::LAST_ERROR;

pub const INVALID_VALUE: i32 = 1;
pub const INVALID_CONFIGURATION: i32 = 9;
pub const INVALID_PITCH: i32 = 12;
pub const INVALID_SYMBOL: i32 = 13;
pub const INVALID_DIRECTION: i32 = 21;
pub const MISSING_CONFIGURATION: i32 = 52;
pub const INVALID_FUNCTION: i32 = 98;
pub const INVALID_DEVICE: i32 = 101;
pub const NO_IMAGE: i32 = 209;
pub const NOT_READY: i32 = 600;
pub const NOT_SUPPORTED: i32 = 801;

/// Each code, with its name after `cudaError`.
const NAMES: &str = "
    1=InvalidValue 2=MemoryAllocation 3=InitializationError 4=CudartUnloading 5=ProfilerDisabled
    6=ProfilerNotInitialized 7=ProfilerAlreadyStarted 8=ProfilerAlreadyStopped 9=InvalidConfiguration
    12=InvalidPitchValue 13=InvalidSymbol 16=InvalidHostPointer 17=InvalidDevicePointer 18=InvalidTexture
    19=InvalidTextureBinding 20=InvalidChannelDescriptor 21=InvalidMemcpyDirection 22=AddressOfConstant
    23=TextureFetchFailed 24=TextureNotBound 25=SynchronizationError 26=InvalidFilterSetting 27=InvalidNormSetting
    28=MixedDeviceExecution 31=NotYetImplemented 32=MemoryValueTooLarge 34=StubLibrary 35=InsufficientDriver
    36=CallRequiresNewerDriver 37=InvalidSurface 43=DuplicateVariableName 44=DuplicateTextureName
    45=DuplicateSurfaceName 46=DevicesUnavailable 49=IncompatibleDriverContext 52=MissingConfiguration
    53=PriorLaunchFailure 65=LaunchMaxDepthExceeded 66=LaunchFileScopedTex 67=LaunchFileScopedSurf 68=SyncDepthExceeded
    69=LaunchPendingCountExceeded 98=InvalidDeviceFunction 100=NoDevice 101=InvalidDevice 102=DeviceNotLicensed
    103=SoftwareValidityNotEstablished 127=StartupFailure 200=InvalidKernelImage 201=DeviceUninitialized
    205=MapBufferObjectFailed 206=UnmapBufferObjectFailed 207=ArrayIsMapped 208=AlreadyMapped 209=NoKernelImageForDevice
    210=AlreadyAcquired 211=NotMapped 212=NotMappedAsArray 213=NotMappedAsPointer 214=ECCUncorrectable
    215=UnsupportedLimit 216=DeviceAlreadyInUse 217=PeerAccessUnsupported 218=InvalidPtx 219=InvalidGraphicsContext
    220=NvlinkUncorrectable 221=JitCompilerNotFound 222=UnsupportedPtxVersion 223=JitCompilationDisabled
    224=UnsupportedExecAffinity 225=UnsupportedDevSideSync 226=Contained 300=InvalidSource 301=FileNotFound
    302=SharedObjectSymbolNotFound 303=SharedObjectInitFailed 304=OperatingSystem 400=InvalidResourceHandle
    401=IllegalState 402=LossyQuery 500=SymbolNotFound 600=NotReady 700=IllegalAddress 701=LaunchOutOfResources
    702=LaunchTimeout 703=LaunchIncompatibleTexturing 704=PeerAccessAlreadyEnabled 705=PeerAccessNotEnabled
    708=SetOnActiveProcess 709=ContextIsDestroyed 710=Assert 711=TooManyPeers 712=HostMemoryAlreadyRegistered
    713=HostMemoryNotRegistered 714=HardwareStackError 715=IllegalInstruction 716=MisalignedAddress
    717=InvalidAddressSpace 718=InvalidPc 719=LaunchFailure 720=CooperativeLaunchTooLarge 721=TensorMemoryLeak
    800=NotPermitted 801=NotSupported 802=SystemNotReady 803=SystemDriverMismatch 804=CompatNotSupportedOnDevice
    805=MpsConnectionFailed 806=MpsRpcFailure 807=MpsServerNotReady 808=MpsMaxClientsReached
    809=MpsMaxConnectionsReached 810=MpsClientTerminated 811=CdpNotSupported 812=CdpVersionMismatch
    900=StreamCaptureUnsupported 901=StreamCaptureInvalidated 902=StreamCaptureMerge 903=StreamCaptureUnmatched
    904=StreamCaptureUnjoined 905=StreamCaptureIsolation 906=StreamCaptureImplicit 907=CapturedEvent
    908=StreamCaptureWrongThread 909=Timeout 910=GraphExecUpdateFailure 911=ExternalDevice 912=InvalidClusterSize
    913=FunctionNotLoaded 914=InvalidResourceType 915=InvalidResourceConfiguration 999=Unknown 10000=ApiFailureBase";

const UNKNOWN: &CStr = c"unrecognized error code";

/// The name of each code, and that name as words.
static SPELLINGS: LazyLock<HashMap<i32, [CString; 2]>> = LazyLock::new(|| {
    let spell = |entry: &str| {
        let (code, name) = entry.split_once('=')?;
        let pieces = name.chars().map(|letter| match letter.is_uppercase() {
            true => format!(" {}", letter.to_ascii_lowercase()),
            false => letter.into(),
        });
        let words = CString::new(String::from_iter(pieces).trim_start()).ok()?;
        Some((
            code.parse().ok()?,
            [CString::new(format!("cudaError{name}")).ok()?, words],
        ))
    };
    NAMES.split_whitespace().filter_map(spell).collect()
});

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(code: i32) -> *const c_char {
    match SPELLINGS.get(&code) {
        _ if code == 0 => c"cudaSuccess".as_ptr(),
        Some([name, _]) => name.as_ptr(),
        None => UNKNOWN.as_ptr(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(code: i32) -> *const c_char {
    let mut meaning = std::ptr::null::<c_char>();
    match (code, SPELLINGS.get(&code)) {
        // Programs look for these words.
        (INVALID_VALUE, _) => c"invalid argument".as_ptr(),
        (INVALID_CONFIGURATION, _) => c"invalid configuration argument".as_ptr(),
        _ if cu!(cuGetErrorString(code, &raw mut meaning)).is_ok() => meaning,
        (_, Some([_, words])) => words.as_ptr(),
        (_, None) => UNKNOWN.as_ptr(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    LAST_ERROR.replace(0)
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> i32 {
    LAST_ERROR.get()
}
