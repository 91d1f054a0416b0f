// A PyTorch device in host memory. Its one kernel is ceil. As in torch_npu, other ops run on the CPU, with one warning.
#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <iostream>
#include <set>

using at::IntArrayRef, at::Tensor, std::optional;

struct Memory : at::Allocator {
    at::DataPtr allocate(size_t size) override {
        void *bytes = aligned_alloc(64, size / 64 * 64 + 64);
        return {bytes, bytes, &free, at::Device(at::kPrivateUse1, 0)};
    }
    at::DeleterFnPtr raw_deleter() const override { return &free; }
    void copy_data(void *to, const void *from, size_t size) const override { memcpy(to, from, size); }
} memory;

struct Hooks : at::PrivateUse1HooksInterface {
    bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

REGISTER_ALLOCATOR(at::kPrivateUse1, &memory);
C10_REGISTER_GUARD_IMPL(PrivateUse1, c10::impl::NoOpDeviceGuardImpl<at::kPrivateUse1>);
static const bool has_hooks = (at::RegisterPrivateUse1HooksInterface(new Hooks), true);
constexpr c10::DispatchKeySet KEYS(c10::DispatchKey::PrivateUse1);

static Tensor new_dense(IntArrayRef shape, optional<at::ScalarType> dtype, optional<at::Layout>, optional<at::Device>,
                        optional<bool>, optional<at::MemoryFormat> format) {
    return at::detail::empty_generic(shape, &memory, KEYS, c10::dtype_or_default(dtype), format);
}

static Tensor new_strided(IntArrayRef shape, IntArrayRef strides, optional<at::ScalarType> dtype, optional<at::Layout>,
                          optional<at::Device>, optional<bool>) {
    return at::detail::empty_strided_generic(shape, strides, &memory, KEYS, c10::dtype_or_default(dtype));
}

static Tensor on_host(const Tensor &x) {
    return x.is_cpu() ? x : at::from_blob(x.data_ptr(), x.sizes(), x.strides(), at::TensorOptions(x.dtype()));
}

static Tensor copy_tensor(const Tensor &from, const Tensor &to) {
    on_host(to).copy_(on_host(from));
    return to;
}

static Tensor copy_at_once(const Tensor &from, const Tensor &to, bool) { return copy_tensor(from, to); }

static Tensor &ceil_kernel(const Tensor &x, Tensor &out) {
    on_host(out).copy_(on_host(x).ceil());
    return out;
}

static void fall_back(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
    static std::set<std::string> warned;
    if (warned.insert(op.schema().name()).second)
        std::cerr << "Warning: " << op.schema().name() << " will fall back to run on the CPU\n";
    at::native::cpu_fallback(op, stack);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
    m.impl("empty.memory_format", new_dense);
    m.impl("empty_strided", new_strided);
    m.impl("as_strided", at::native::as_strided_tensorimpl);
    m.impl("_copy_from", copy_at_once);
    m.impl("_copy_from_and_resize", copy_tensor);
    m.impl("ceil.out", ceil_kernel);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) { m.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back>()); }
