/* PyTorch's generic kernels are named by what they do. */
#include "cli/check/names.h"
#include "cli/check/texts.h"
#include "support/check.h"

int main(void) {
    static const char *const rows[][2] = {
        {"FillFunctor", "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, "
                        "std::array<char*, 1ul> >(int)"},
        {"MulFunctor", "void at::native::unrolled_elementwise_kernel<at::native::BinaryFunctor<float, float, "
                       "float, at::native::binary_internal::MulFunctor<float> > >(int)"},
        {"direct_copy_kernel_cuda", "void at::native::elementwise_kernel<128, 2, "
                                    "at::native::gpu_kernel_impl_nocast<at::native::direct_copy_kernel_cuda("
                                    "at::TensorIteratorBase&)::{lambda()#3}> >(int)"},
        {"MeanOps", "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, "
                    "at::native::MeanOps<float> > >(int)"},
        {"at::native::elementwise_kernel", "void at::native::elementwise_kernel<128, 2, int>(int)"},
        {"my::elementwise_kernel", "void my::elementwise_kernel<my::AddFunctor>(int)"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        CHECK_THAT(text_is(name_by_purpose(rows[i][1]), rows[i][0]), "%s was wanted, not %s", rows[i][0],
                   name_by_purpose(rows[i][1]));
    texts_release();
    return 0;
}
