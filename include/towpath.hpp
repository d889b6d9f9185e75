// Towpath for C++17: owners, typed views, leases and exceptions over towpath.h, which explains what each call
// does. Everything here uses the default runtime.
#ifndef TOWPATH_HPP
#define TOWPATH_HPP

#include <towpath.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __CUDACC__
#include <thrust/device_ptr.h>
#include <thrust/mr/allocator.h>
#include <thrust/mr/memory_resource.h>
// Before CCCL 3.1, its memory resources exist only if the program asks for them.
#if THRUST_VERSION >= 300100 || defined(LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
#include <cuda/memory_resource>
#define TOW_HAS_CCCL_RESOURCES
#endif
#endif

namespace towpath {

class error : public std::runtime_error {
  public:
    error(tow_status status, const std::string &cause) : std::runtime_error(cause), status_(status) {
    }
    tow_status status() const noexcept {
        return status_;
    }

  private:
    tow_status status_;
};

// Throws for anything but TOW_OK. It is there for calls of the C API too.
inline void check(tow_status status) {
    if (status != TOW_OK)
        throw error(status, status == TOW_BUSY ? tow_status_text(status) : tow_error_message());
}

// A stream of a device. Copies of it are the same stream. One that is default-constructed is the calling
// thread.
class stream {
  public:
    stream() = default;

    static stream create(int device, int priority = 0) {
        tow_stream *made;
        check(tow_stream_create_with_priority(nullptr, device, priority, &made));
        return stream(made);
    }

    // `native` is a cudaStream_t or a hipStream_t, which stays the caller's.
    static stream wrap(int device, void *native) {
        tow_stream *made;
        check(tow_stream_wrap(nullptr, device, native, &made));
        return stream(made);
    }

    template <class Native> Native native() const noexcept {
        return static_cast<Native>(tow_stream_native(get()));
    }
    int device() const noexcept {
        return tow_stream_device(get());
    }
    void synchronize() const {
        check(tow_stream_synchronize(get()));
    }
    tow_stream *get() const noexcept {
        return handle_.get();
    }

  private:
    explicit stream(tow_stream *made) : handle_(made, tow_stream_free) {
    }
    std::shared_ptr<tow_stream> handle_;
};

// The tow_type of T. Specialise it for a type such as __half, to let copies convert it.
template <class T>
inline constexpr tow_type type_of = [] {
    constexpr tow_type width = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
    if constexpr (std::is_same_v<T, bool>)
        return tow_type{TOW_TYPE_BOOL};
    else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8)
        return tow_type{(std::is_signed_v<T> ? TOW_TYPE_INT8 : TOW_TYPE_UINT8) + width};
    else
        return tow_type{std::is_same_v<T, float>    ? TOW_TYPE_FLOAT32
                        : std::is_same_v<T, double> ? TOW_TYPE_FLOAT64
                                                    : TOW_TYPE_BYTES};
}();

// An array of T in a buffer, which it keeps alive. Strides count items, as in mdspan.
template <class T> class view {
    static_assert(std::is_trivially_copyable_v<T>, "Towpath moves items as bytes");

  public:
    // The view takes over one owner of raw.buffer.
    explicit view(const tow_view &raw) : raw_(raw), owner_(raw.buffer, tow_buffer_free) {
        if (raw.item_size != item_size)
            throw error(TOW_ERROR_ARGUMENT, "the view's items are not of this type's size");
        raw_.type = type_of<std::remove_const_t<T>>;
    }

    template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
    view(const view<U> &other) : raw_(other.raw_), owner_(other.owner_) {
    }

    // Wraps dense memory of any kind, which stays the caller's.
    view(T *data, const std::vector<int64_t> &shape) : view(around(data, dense(shape))) {
    }

    // Wraps what a std::mdspan, a cuda::std::mdspan or one of Kokkos shows, in any strided layout.
    template <class Mdspan, class = typename Mdspan::mapping_type,
              class = std::enable_if_t<std::is_same_v<std::remove_const_t<T>, typename Mdspan::value_type>>>
    view(const Mdspan &span) : view(around(span.data_handle(), like(span))) {
    }

    // Throws if the rank, a static extent or the strides do not suit Mdspan. Touch its items only under a
    // lease.
    template <class Mdspan> Mdspan as_mdspan() const {
        using extents = typename Mdspan::extents_type;
        using mapping = typename Mdspan::mapping_type;
        require(static_cast<std::size_t>(rank()) == extents::rank(), "rank");
        return as_mdspan<Mdspan, extents, mapping>(std::make_index_sequence<extents::rank()>());
    }

    int rank() const noexcept {
        return raw_.rank;
    }
    int64_t extent(int axis) const noexcept {
        return raw_.shape[axis];
    }
    int64_t stride(int axis) const noexcept {
        return raw_.strides[axis] / item_size;
    }
    T *data() const noexcept {
        return static_cast<T *>(tow_view_address(&raw_));
    }
    const tow_view &get() const noexcept {
        return raw_;
    }

    int64_t size() const noexcept {
        int64_t items = 1;
        for (int axis = 0; axis < rank(); axis++)
            items *= extent(axis);
        return items;
    }

    view slice(int axis, int64_t start, int64_t stop = TOW_SLICE_OPEN, int64_t step = 1) const {
        view part = *this;
        check(tow_view_slice(&part.raw_, axis, start, stop, step));
        return part;
    }

    view select(int axis, int64_t position) const {
        view part = *this;
        check(tow_view_select(&part.raw_, axis, position));
        return part;
    }

    view permute(const std::vector<int32_t> &axes) const {
        if (axes.size() != static_cast<std::size_t>(rank()))
            throw error(TOW_ERROR_ARGUMENT, "a permutation must name every axis once");
        view turned = *this;
        check(tow_view_permute(&turned.raw_, axes.data()));
        return turned;
    }

  protected:
    static constexpr int64_t item_size = sizeof(T);

    static tow_view dense(const std::vector<int64_t> &shape) {
        if (shape.size() > TOW_MAX_RANK)
            throw error(TOW_ERROR_ARGUMENT, "the shape has more than 32 axes");
        tow_view raw{};
        int64_t stride = raw.item_size = item_size;
        raw.rank = static_cast<int32_t>(shape.size());
        for (std::size_t axis = shape.size(); axis-- > 0;) {
            raw.shape[axis] = shape[axis];
            raw.strides[axis] = stride;
            if (shape[axis] < 0 || __builtin_mul_overflow(stride, shape[axis] > 0 ? shape[axis] : 1, &stride))
                throw error(TOW_ERROR_ARGUMENT, "the shape has a negative extent, or its size overflows");
        }
        return raw;
    }

    // The bytes from the first item to the end of the last, for strides that are not negative.
    static uint64_t span_of(const tow_view &raw) {
        int64_t bytes = item_size;
        for (int axis = 0; axis < raw.rank; axis++) {
            if (raw.shape[axis] == 0)
                return 0;
            bytes += (raw.shape[axis] - 1) * raw.strides[axis];
        }
        return static_cast<uint64_t>(bytes);
    }

  private:
    template <class> friend class view;

    template <class Mdspan> static tow_view like(const Mdspan &span) {
        static_assert(Mdspan::rank() <= TOW_MAX_RANK && Mdspan::is_always_strided());
        tow_view raw{};
        raw.item_size = item_size;
        raw.rank = static_cast<int32_t>(Mdspan::rank());
        if constexpr (Mdspan::rank() > 0) {
            for (std::size_t axis = 0; axis < Mdspan::rank(); axis++) {
                raw.shape[axis] = static_cast<int64_t>(span.extent(axis));
                raw.strides[axis] = static_cast<int64_t>(span.stride(axis)) * item_size;
            }
        }
        return raw;
    }

    static tow_view around(T *data, tow_view raw) {
        tow_wrap_options options{};
        options.size = sizeof options;
        options.flags = std::is_const_v<T> ? TOW_BUFFER_READ_ONLY : 0;
        check(tow_buffer_wrap(nullptr, const_cast<std::remove_const_t<T> *>(data), span_of(raw), &options,
                              &raw.buffer));
        return raw;
    }

    static void require(bool suits, const char *what) {
        if (!suits)
            throw error(TOW_ERROR_ARGUMENT, std::string("the view does not suit the mdspan in its ") + what);
    }

    // The array that a strided mapping takes is std::array or cuda::std::array, whichever its strides()
    // gives.
    template <class Mapping, class Extents, std::size_t... Axes>
    auto mapping_of(const Extents &shape, int, std::index_sequence<Axes...>) const
        -> decltype(Mapping(shape, std::declval<Mapping>().strides())) {
        using strides = decltype(std::declval<Mapping>().strides());
        return Mapping(shape, strides{static_cast<typename Extents::index_type>(
                                  stride(Axes) > 0 ? stride(Axes) : 1)...});
    }

    template <class Mapping, class Extents, class Axes>
    Mapping mapping_of(const Extents &shape, long, Axes) const {
        return Mapping(shape);
    }

    template <class Mdspan, class Extents, class Mapping, std::size_t... Axes>
    Mdspan as_mdspan(std::index_sequence<Axes...> axes) const {
        using index = typename Extents::index_type;
        constexpr std::size_t dynamic = static_cast<std::size_t>(-1);
        require(((static_cast<int64_t>(static_cast<index>(extent(Axes))) == extent(Axes) &&
                  (Extents::static_extent(Axes) == dynamic ||
                   Extents::static_extent(Axes) == static_cast<std::size_t>(extent(Axes)))) &&
                 ...),
                "extents");
        const Mapping mapping = mapping_of<Mapping>(Extents(static_cast<index>(extent(Axes))...), 0, axes);
        require(size() == 0 ||
                    ((extent(Axes) == 1 ||
                      static_cast<int64_t>(mapping.stride(Axes)) * item_size == raw_.strides[Axes]) &&
                     ...),
                "strides");
        return Mdspan(data(), mapping);
    }

    tow_view raw_;
    std::shared_ptr<tow_buffer> owner_;
};

template <class Mdspan, class = typename Mdspan::mapping_type>
view(const Mdspan &) -> view<typename Mdspan::element_type>;

// A dense array from Towpath's pools, whose items are not cleared. It can be moved but not copied. Its
// destructor never waits: the memory is used again only after its views have gone and their last use is
// complete.
template <class T> class buffer : public view<T> {
  public:
    static buffer on_device(int device, const std::vector<int64_t> &shape, const stream &first_user = {}) {
        return buffer(TOW_MEMORY_DEVICE, device, shape, first_user);
    }

    static buffer pinned(const std::vector<int64_t> &shape) {
        return buffer(TOW_MEMORY_PINNED, 0, shape, {});
    }
    static buffer pageable(const std::vector<int64_t> &shape) {
        return buffer(TOW_MEMORY_PAGEABLE, 0, shape, {});
    }

    buffer(buffer &&) noexcept = default;
    buffer &operator=(buffer &&) noexcept = default;

  private:
    buffer(tow_memory memory, int device, const std::vector<int64_t> &shape, const stream &first_user)
        : view<T>(allocate(memory, device, view<T>::dense(shape), first_user)) {
    }

    static tow_view allocate(tow_memory memory, int device, tow_view raw, const stream &first_user) {
        check(tow_buffer_allocate(nullptr, memory, device, view<T>::span_of(raw), first_user.get(),
                                  &raw.buffer));
        return raw;
    }
};

// Without a stream, the copy is complete on return. Items of two types convert as far as `casting` allows.
template <class T, class U>
void copy(const view<T> &dst, const view<U> &src, const stream &on = {},
          tow_casting casting = TOW_CASTING_NO) {
    static_assert(!std::is_const_v<T>, "the destination is const");
    static_assert(std::is_same_v<T, std::remove_const_t<U>> ||
                      (type_of<T> != TOW_TYPE_BYTES && type_of<std::remove_const_t<U>> != TOW_TYPE_BYTES),
                  "to convert these items, specialise towpath::type_of");
    tow_copy_options options{};
    options.size = sizeof options;
    options.casting = casting;
    check(tow_copy(&dst.get(), &src.get(), on.get(), &options));
}

template <class T> void fill(const view<T> &dst, const std::remove_const_t<T> &item, const stream &on = {}) {
    static_assert(!std::is_const_v<T>, "the destination is const");
    check(tow_fill(&dst.get(), &item, on.get(), nullptr));
}

// These refer to their view, so use them within the expression that makes a lease.
template <class T> tow_use read(const view<T> &used) noexcept {
    return {&used.get(), TOW_READ};
}

template <class T> tow_use write(const view<T> &used) noexcept {
    static_assert(!std::is_const_v<T>, "the view is const");
    return {&used.get(), TOW_WRITE};
}

// Orders the work that its stream is given while it lives, or with no stream the host's own accesses:
//     towpath::lease held(stream, {towpath::read(input), towpath::write(output)});
class [[nodiscard]] lease {
  public:
    lease(const stream &on, std::initializer_list<tow_use> uses) {
        tow_lease *made;
        check(tow_acquire(on.get(), uses.begin(), uses.size(), &made));
        handle_.reset(made);
    }

    explicit lease(std::initializer_list<tow_use> uses) : lease(stream(), uses) {
    }

    // Ends it early. Unlike the destructor, this reports an error.
    void release() {
        if (handle_)
            check(tow_release(handle_.release()));
    }

  private:
    struct releaser {
        void operator()(tow_lease *held) const noexcept {
            tow_release(held);
        }
    };
    std::unique_ptr<tow_lease, releaser> handle_;
};

// Stream-ordered memory of one device, as CCCL's cuda::mr concepts want it, in their spellings before and
// from 3.1. A Stream is a native handle of that device, or has get() to give one. A lack of memory is
// std::bad_alloc.
class memory_resource {
  public:
    static constexpr std::size_t alignment = 256;

    explicit memory_resource(int device = 0) noexcept : device_(device) {
    }

    template <class Stream> void *allocate_async(std::size_t bytes, std::size_t aligned_to, Stream on) {
        if (aligned_to == 0 || alignment % aligned_to != 0)
            throw error(TOW_ERROR_ARGUMENT, "blocks are aligned to 256 bytes, and no more");
        void *pointer;
        tow_status status = tow_malloc_async(nullptr, &pointer, bytes, device_, native(on));
        if (status == TOW_ERROR_OUT_OF_MEMORY)
            throw std::bad_alloc();
        check(status);
        return pointer;
    }

    // If the free fails, as after a fault of the device, the block stays allocated.
    template <class Stream>
    void deallocate_async(void *pointer, std::size_t, std::size_t, Stream on) noexcept {
        tow_free_async(pointer, device_, native(on));
    }

    // The block is idle on return, so any stream may use it. It must be idle again when it is given back.
    void *allocate(std::size_t bytes, std::size_t aligned_to = alignment) {
        stream own = stream::create(device_);
        void *pointer = allocate_async(bytes, aligned_to, own);
        own.synchronize();
        return pointer;
    }

    void deallocate(void *pointer, std::size_t, std::size_t = alignment) noexcept {
        tow_free_async(pointer, device_, TOW_NATIVE_LEGACY);
    }

    template <class Stream, class = std::enable_if_t<!std::is_integral_v<Stream>>>
    void *allocate(Stream on, std::size_t bytes, std::size_t aligned_to = alignment) {
        return allocate_async(bytes, aligned_to, on);
    }

    template <class Stream>
    void deallocate(Stream on, void *pointer, std::size_t bytes,
                    std::size_t aligned_to = alignment) noexcept {
        deallocate_async(pointer, bytes, aligned_to, on);
    }

    void *allocate_sync(std::size_t bytes, std::size_t aligned_to = alignment) {
        return allocate(bytes, aligned_to);
    }
    void deallocate_sync(void *pointer, std::size_t bytes, std::size_t aligned_to = alignment) noexcept {
        deallocate(pointer, bytes, aligned_to);
    }

    bool operator==(const memory_resource &other) const noexcept {
        return device_ == other.device_;
    }
    bool operator!=(const memory_resource &other) const noexcept {
        return device_ != other.device_;
    }

#ifdef TOW_HAS_CCCL_RESOURCES
    friend constexpr void get_property(const memory_resource &, cuda::mr::device_accessible) noexcept {
    }
#endif

  private:
    template <class Stream> static void *native(const Stream &on) noexcept {
        if constexpr (std::is_same_v<Stream, stream>)
            return on.template native<void *>();
        else if constexpr (std::is_convertible_v<Stream, void *>)
            return on;
        else
            return on.get();
    }

    int device_;
};

#ifdef __CUDACC__
// The same for Thrust, whose allocators name no stream, so it is bound to the one on which its memory is
// used:
//     thrust::sort(thrust::cuda::par_nosync(&resource).on(stream), first, last);
class thrust_resource final : public thrust::mr::memory_resource<thrust::device_ptr<void>> {
  public:
    explicit thrust_resource(int device = 0, cudaStream_t on = cudaStreamLegacy) noexcept
        : blocks_(device), stream_(on) {
    }

    thrust::device_ptr<void> do_allocate(std::size_t bytes, std::size_t aligned_to) override {
        return thrust::device_ptr<void>(blocks_.allocate_async(bytes, aligned_to, stream_));
    }

    void do_deallocate(thrust::device_ptr<void> pointer, std::size_t bytes, std::size_t aligned_to) override {
        blocks_.deallocate_async(pointer.get(), bytes, aligned_to, stream_);
    }

  private:
    towpath::memory_resource blocks_;
    cudaStream_t stream_;
};

// For thrust::device_vector<T, towpath::thrust_allocator<T>> values(count, &resource).
template <class T> using thrust_allocator = thrust::mr::allocator<T, thrust_resource>;
#endif

} // namespace towpath

#endif
