"""watching.py NAME: one use of cuscribe.watch(), with the steps of buffers/script.c."""

import ctypes
import gc
import os
import sys
import weakref

from scenarios import raises

import cuscribe

cuscribe.start(echo="off")
script = ctypes.CDLL(
    os.path.join(os.environ["CUSCRIBE_BUILD"], "buffers/script.so"), os.RTLD_GLOBAL
)
script.script_pointer.restype = ctypes.c_uint64
script.script_start(None, sys.argv[1] == "changes")


def play(*steps):
    for step in steps:
        script.script_step(step.encode())


play("alloc a device 4096")
ADDRESS = script.script_pointer(b"a")


class Array:
    def __init__(self, shape, typestr="<i8", strides=None, address=ADDRESS):
        self.__cuda_array_interface__ = {
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
            "data": (address, False),
        }


def rows(lines):
    return [f"{line.kernel}#{line.launch} {line.text}" for line in lines]


def changes():
    with cuscribe.watch(Array((2, 4), strides=(32, 8)), "ids[0] 5%d") as found:
        play("talk a", "poke a a+40 7 8", "poke a a+64 7 8")
    play("poke a a 1 8")
    assert rows(found) == ["poke#1 ids[0] 5%d changed in 1 element, first [1][1] from 0 to 7"]
    with cuscribe.capture() as everything:
        play("poke a a 2 8")
    assert everything == []


def nested_and_again():
    for value in range(1, 100):
        with cuscribe.watch(Array(()), "x") as outer, cuscribe.watch(
            Array((8,), "|u1"), "xx"
        ) as inner:
            play(f"poke a a {value} 8")
        assert (len(outer), len(inner)) == (1, 1)
        assert outer[0].text.endswith(f"from {value - 1} to {value}")


def one_label_twice():
    with cuscribe.watch(Array((1,))) as first, cuscribe.watch(
        Array((1,), address=ADDRESS + 8)
    ) as second:
        play("poke a a 1 8", "look a a+8 1 8")
    assert [[line.kernel for line in each] for each in (first, second)] == [["poke"], ["look"]]


def a_write_with_no_launch():
    with cuscribe.watch(Array((1,))) as found:
        play("host_writes a 3")
    assert [(line.kernel, line.text[:31]) for line in found] == [
        (None, "tensor changed between launches")
    ]


def a_graph_outlives_its_watch():
    with cuscribe.watch(Array((1,))) as found:
        play("capture", "poke a a 1 8", "instantiate", "replay")
    with cuscribe.watch(Array((1,), address=ADDRESS + 8)) as other:
        play("set a 0 8", "replay")
    assert rows(found) == ["poke#1 tensor changed in 1 element, first [0] from 0 to 1"]
    assert other == []


def the_tensor_is_kept_alive():
    array = Array((1,))
    alive = weakref.ref(array)
    with cuscribe.watch(array):
        del array
        gc.collect()
        assert alive()


def dlpack():
    import numpy

    class OnlyDLPack:
        """The stand-in's device memory is the host's, so NumPy can export it."""

        def __dlpack__(self):
            memory = (ctypes.c_char * 12).from_address(ADDRESS)
            return numpy.frombuffer(memory, numpy.float16).reshape(2, 3).__dlpack__()

    with cuscribe.watch(OnlyDLPack(), "h") as found:
        play("poke a a+10 0x7c00 2")
    assert rows(found) == [
        "poke#1 h changed in 1 element, first [1][2] from 0.0 to inf; 1 new infinity, first [1][2]"
    ]
    for array, kind, words in [
        (numpy.zeros(4), ValueError, "memory on a GPU"),
        (numpy.zeros(4, numpy.complex64), TypeError, "complex64"),
        (numpy.zeros((2, 3)).T, ValueError, "contiguous"),
    ]:
        with raises(kind, words), cuscribe.watch(array):
            pass


def refusals():
    for array, label, kind, words in [
        ([1, 2], "x", TypeError, "not this list"),
        (Array((0, 4)), "x", ValueError, "has elements"),
        (Array((4,), strides=(16,)), "x", ValueError, "contiguous"),
        (Array((1 << 28,)), "x", ValueError, "at most 1 GiB"),
        (Array((513,)), "x", ValueError, "within its allocation"),
        (Array((1,), address=ADDRESS + 1), "x", ValueError, "multiple of"),
        (Array((1,)), "two\nlines", ValueError, "a label is"),
    ]:
        with raises(kind, words), cuscribe.watch(array, label):
            pass


globals()[sys.argv[1]]()
