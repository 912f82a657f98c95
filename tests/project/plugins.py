"""Opens two libraries, lets one sum what the other has put on the device, closes them, and repeats."""
import _ctypes
import ctypes

for _ in range(3):
    fill, total = ctypes.CDLL("./libfill.so"), ctypes.CDLL("./libsum.so")
    values = (ctypes.c_int * 100)()
    fill.enter(values)
    print("sum", total.weighted_sum(values, 100))
    fill.leave(values)
    _ctypes.dlclose(fill._handle)
    _ctypes.dlclose(total._handle)
