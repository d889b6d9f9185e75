// A device buffer that keeps its own events, with a bug that such classes have shipped with: each device has
// one event for the last use, and recording it on a second stream forgets the first. The free then waits for
// too little.
#include "work.cuh"

class device_buffer {
  public:
    device_buffer(size_t bytes, cudaStream_t stream) : stream_(stream) {
        must(cudaMallocAsync(&data_, bytes, stream));
        for (int device : {1, 0}) {
            must(cudaSetDevice(device));
            must(cudaEventCreateWithFlags(&last_use_[device], cudaEventDisableTiming));
        }
    }

    ~device_buffer() {
        for (cudaEvent_t event : last_use_) {
            must(cudaStreamWaitEvent(stream_, event));
            must(cudaEventDestroy(event));
        }
        must(cudaFreeAsync(data_, stream_));
    }

    void wait(int device, cudaStream_t stream) const {
        must(cudaStreamWaitEvent(stream, last_use_[device]));
    }
    void record(int device, cudaStream_t stream) {
        must(cudaEventRecord(last_use_[device], stream));
    }
    int *data() const {
        return data_;
    }

  private:
    int *data_;
    cudaStream_t stream_;
    cudaEvent_t last_use_[2];
};

int main() {
    constexpr size_t bytes = items * sizeof(int);
    cudaStream_t maker, adder, taker;
    int *total, *copies, *preview;
    must(cudaSetDevice(1));
    must(cudaStreamCreateWithFlags(&taker, cudaStreamNonBlocking));
    must(cudaMalloc(&copies, rounds * bytes));
    must(cudaSetDevice(0));
    must(cudaStreamCreateWithFlags(&maker, cudaStreamNonBlocking));
    must(cudaStreamCreateWithFlags(&adder, cudaStreamNonBlocking));
    must(cudaMalloc(&total, bytes));
    must(cudaMalloc(&preview, bytes));
    must(cudaMemsetAsync(total, 0, bytes, adder));

    for (int round = 0; round < rounds; round++) {
        device_buffer frame(bytes, maker);
        make_frame<<<items / threads, threads, 0, maker>>>(frame.data(), round);
        frame.record(0, maker);

        frame.wait(0, taker);
        must(cudaMemcpyPeerAsync(copies + round * items, 1, frame.data(), 0, bytes, taker));
        frame.record(1, taker);

        frame.wait(0, adder);
        add_frame<<<items / threads, threads, 0, adder>>>(total, frame.data());
        frame.record(0, adder);

        must(cudaMemcpyAsync(preview, frame.data(), bytes, cudaMemcpyDeviceToDevice, maker));
        frame.record(0, maker); // The bug: the event no longer stands for the adder's kernel.
    }

    std::vector<int> host_total(items), host_copies(rounds * items);
    for (cudaStream_t stream : {maker, adder, taker})
        must(cudaStreamSynchronize(stream));
    must(cudaMemcpy(host_total.data(), total, bytes, cudaMemcpyDeviceToHost));
    must(cudaMemcpy(host_copies.data(), copies, rounds * bytes, cudaMemcpyDeviceToHost));
    return judge(host_total, host_copies);
}
