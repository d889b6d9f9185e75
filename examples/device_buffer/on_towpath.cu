// The same program on Towpath's buffers. Each kernel says what it reads and writes, and there is no event to
// keep.
#include "work.cuh"

#include <towpath.hpp>

using towpath::buffer;

int main() try {
    auto maker = towpath::stream::create(0), adder = towpath::stream::create(0),
         taker = towpath::stream::create(1);
    auto total = buffer<int>::on_device(0, {items}), preview = buffer<int>::on_device(0, {items});
    auto copies = buffer<int>::on_device(1, {rounds, items});
    towpath::fill(total, 0, adder);

    for (int round = 0; round < rounds; round++) {
        auto frame = buffer<int>::on_device(0, {items}, maker);
        {
            towpath::lease held(maker, {towpath::write(frame)});
            make_frame<<<items / threads, threads, 0, maker.native<cudaStream_t>()>>>(frame.data(), round);
        }
        towpath::copy(copies.select(0, round), frame, taker);
        {
            towpath::lease held(adder, {towpath::write(total), towpath::read(frame)});
            add_frame<<<items / threads, threads, 0, adder.native<cudaStream_t>()>>>(total.data(),
                                                                                     frame.data());
        }
        towpath::copy(preview, frame, maker);
    }
    must(cudaGetLastError());

    std::vector<int> host_total(items), host_copies(rounds * items);
    towpath::copy(towpath::view(host_total.data(), {items}), total);
    towpath::copy(towpath::view(host_copies.data(), {rounds, items}), copies);
    maker.synchronize();
    return judge(host_total, host_copies);
} catch (const towpath::error &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 2;
}
