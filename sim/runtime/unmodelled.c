/* CUDA's runtime: the calls that are not modelled. A program may link them, and each stops the run if it is
 * called. */
#include "sim/runtime/entry.h"

static void stop(const char *name, const char *reason) {
    sim_lock();
    sim_stop(name, "%s", reason);
}

#define STOP(name, suffix, reason)             \
    SIM_EXPORT void cuda##name##suffix(void) { \
        stop("cuda" #name, reason);            \
    }
#define STOP_ALL_FORMS(name, reason) STOP(name, , reason) STOP(name, _ptds, reason) STOP(name, _ptsz, reason)

#define ARRAY(name) \
    STOP_ALL_FORMS(name, "arrays, textures and surfaces are not modelled. Use plain device memory")
#define SHARED(name) \
    STOP_ALL_FORMS(name, "nothing is shared with another process or API here. Test that part on a GPU")
#define OTHER(name) \
    STOP_ALL_FORMS( \
        name,       \
        "the simulator does not model this call. Leave it out when tow_sim_find() finds the simulator")

/* clang-format off */
ARRAY(ArrayGetInfo) ARRAY(ArrayGetMemoryRequirements) ARRAY(ArrayGetPlane) ARRAY(ArrayGetSparseProperties)
ARRAY(CreateChannelDesc) ARRAY(CreateSurfaceObject) ARRAY(CreateTextureObject) ARRAY(DestroySurfaceObject)
ARRAY(DestroyTextureObject) ARRAY(DeviceGetTexture1DLinearMaxWidth)
ARRAY(ExternalMemoryGetMappedMipmappedArray) ARRAY(FreeArray) ARRAY(FreeMipmappedArray) ARRAY(GetChannelDesc)
ARRAY(GetMipmappedArrayLevel) ARRAY(GetSurfaceObjectResourceDesc) ARRAY(GetTextureObjectResourceDesc)
ARRAY(GetTextureObjectResourceViewDesc) ARRAY(GetTextureObjectTextureDesc)
ARRAY(GraphicsResourceGetMappedMipmappedArray) ARRAY(GraphicsSubResourceGetMappedArray)
ARRAY(GraphicsVDPAURegisterOutputSurface) ARRAY(GraphicsVDPAURegisterVideoSurface) ARRAY(Malloc3DArray)
ARRAY(MallocArray) ARRAY(MallocMipmappedArray) ARRAY(Memcpy2DArrayToArray) ARRAY(Memcpy2DFromArray)
ARRAY(Memcpy2DFromArrayAsync) ARRAY(Memcpy2DToArray) ARRAY(Memcpy2DToArrayAsync) ARRAY(MemcpyArrayToArray)
ARRAY(MemcpyFromArray) ARRAY(MemcpyFromArrayAsync) ARRAY(MemcpyToArray) ARRAY(MemcpyToArrayAsync)
ARRAY(MipmappedArrayGetMemoryRequirements) ARRAY(MipmappedArrayGetSparseProperties)

SHARED(DestroyExternalMemory) SHARED(DestroyExternalSemaphore) SHARED(DeviceFlushGPUDirectRDMAWrites)
SHARED(DeviceGetNvSciSyncAttributes) SHARED(EGLStreamConsumerAcquireFrame) SHARED(EGLStreamConsumerConnect)
SHARED(EGLStreamConsumerConnectWithFlags) SHARED(EGLStreamConsumerDisconnect)
SHARED(EGLStreamConsumerReleaseFrame) SHARED(EGLStreamProducerConnect) SHARED(EGLStreamProducerDisconnect)
SHARED(EGLStreamProducerPresentFrame) SHARED(EGLStreamProducerReturnFrame) SHARED(EventCreateFromEGLSync)
SHARED(ExternalMemoryGetMappedBuffer) SHARED(GLGetDevices) SHARED(GLMapBufferObject)
SHARED(GLMapBufferObjectAsync) SHARED(GLRegisterBufferObject) SHARED(GLSetBufferObjectMapFlags)
SHARED(GLSetGLDevice) SHARED(GLUnmapBufferObject) SHARED(GLUnmapBufferObjectAsync)
SHARED(GLUnregisterBufferObject) SHARED(GetExportTable) SHARED(GraphAddExternalSemaphoresSignalNode)
SHARED(GraphAddExternalSemaphoresWaitNode) SHARED(GraphExecExternalSemaphoresSignalNodeSetParams)
SHARED(GraphExecExternalSemaphoresWaitNodeSetParams) SHARED(GraphExternalSemaphoresSignalNodeGetParams)
SHARED(GraphExternalSemaphoresSignalNodeSetParams) SHARED(GraphExternalSemaphoresWaitNodeGetParams)
SHARED(GraphExternalSemaphoresWaitNodeSetParams) SHARED(GraphicsEGLRegisterImage)
SHARED(GraphicsGLRegisterBuffer) SHARED(GraphicsGLRegisterImage) SHARED(GraphicsMapResources)
SHARED(GraphicsResourceGetMappedEglFrame) SHARED(GraphicsResourceGetMappedPointer)
SHARED(GraphicsResourceSetMapFlags) SHARED(GraphicsUnmapResources) SHARED(GraphicsUnregisterResource)
SHARED(ImportExternalMemory) SHARED(ImportExternalSemaphore) SHARED(IpcCloseMemHandle)
SHARED(IpcGetEventHandle) SHARED(IpcGetMemHandle) SHARED(IpcOpenEventHandle) SHARED(IpcOpenMemHandle)
SHARED(MemPoolExportPointer) SHARED(MemPoolExportToShareableHandle) SHARED(MemPoolImportFromShareableHandle)
SHARED(MemPoolImportPointer) SHARED(SignalExternalSemaphoresAsync) SHARED(SignalExternalSemaphoresAsync_v2)
SHARED(VDPAUGetDevice) SHARED(VDPAUSetVDPAUDevice) SHARED(WaitExternalSemaphoresAsync)
SHARED(WaitExternalSemaphoresAsync_v2)

OTHER(DeviceGetHostAtomicCapabilities) OTHER(DeviceGetP2PAtomicCapabilities)
OTHER(DeviceRegisterAsyncNotification)
OTHER(DeviceUnregisterAsyncNotification) OTHER(GraphConditionalHandleCreate) OTHER(GraphDebugDotPrint)
OTHER(GraphKernelNodeCopyAttributes) OTHER(GraphKernelNodeGetAttribute) OTHER(GraphKernelNodeSetAttribute)
OTHER(LaunchCooperativeKernelMultiDevice) OTHER(LibraryGetUnifiedFunction)
OTHER(LogsCurrent) OTHER(LogsDumpToFile) OTHER(LogsDumpToMemory) OTHER(LogsRegisterCallback)
OTHER(LogsUnregisterCallback) OTHER(MemDiscardAndPrefetchBatchAsync) OTHER(MemDiscardBatchAsync)
OTHER(MemPrefetchBatchAsync) OTHER(MemRangeGetAttribute) OTHER(MemRangeGetAttributes)
OTHER(Memcpy3DBatchAsync) OTHER(SetDoubleForDevice) OTHER(SetDoubleForHost) OTHER(SetValidDevices)
OTHER(StreamCopyAttributes) OTHER(StreamGetAttribute) OTHER(ThreadGetCacheConfig) OTHER(ThreadGetLimit)
OTHER(ThreadSetCacheConfig) OTHER(ThreadSetLimit)
    /* clang-format on */
