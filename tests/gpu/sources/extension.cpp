// A PyTorch operator. These headers compile several times faster than torch/extension.h.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

void launch_speak(const int *launch);

static void speak(const at::Tensor &launch)
{
    launch_speak(launch.data_ptr<int>());
}

TORCH_LIBRARY(extension, library)
{
    library.def("speak", speak);
}
