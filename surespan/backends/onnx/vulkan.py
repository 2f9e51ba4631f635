"""Vulkan's devices on Linux. The WebGPU provider runs on one of them, and does not say which."""

import ctypes
from ctypes import Structure, byref, c_char, c_char_p, c_uint32, c_uint64, c_void_p
from typing import NamedTuple

LOADER = "libvulkan.so.1"

# Values of VkPhysicalDeviceType, in the order in which WebGPU prefers them.
_DISCRETE, _INTEGRATED, _VIRTUAL, _OTHER, _SOFTWARE = _PREFERENCE = (2, 1, 3, 0, 4)
# Values of VkStructureType.
_APPLICATION_INFO = 0
_INSTANCE_CREATE_INFO = 1
_PROPERTIES_2 = 1000059001
_DRIVER_PROPERTIES = 1000196000
_VULKAN_1_1 = 1 << 22 | 1 << 12
_DEVICE_LOCAL = 1
_MOST_DEVICES = 64


class Adapter(NamedTuple):
    """A device, with its memory in bytes. A software one computes on the CPU."""

    name: str
    driver: str
    memory: int
    is_software: bool


class _ApplicationInfo(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("next", c_void_p),
        ("name", c_char_p),
        ("version", c_uint32),
        ("engine", c_char_p),
        ("engine_version", c_uint32),
        ("api_version", c_uint32),
    )


class _InstanceInfo(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("next", c_void_p),
        ("flags", c_uint32),
        ("application", c_void_p),
        ("layer_count", c_uint32),
        ("layers", c_void_p),
        ("extension_count", c_uint32),
        ("extensions", c_void_p),
    )


class _Properties(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("next", c_void_p),
        ("versions_and_ids", c_uint32 * 4),
        ("device_type", c_uint32),
        ("name", c_char * 256),
        # Room for the limits, which take about half of this.
        ("rest", c_uint64 * 128),
    )


class _DriverProperties(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("next", c_void_p),
        ("id", c_uint32),
        ("name", c_char * 256),
        ("info", c_char * 256),
        ("conformance", c_uint32),
    )


class _Heap(Structure):
    _fields_ = (("size", c_uint64), ("flags", c_uint32))


class _Memory(Structure):
    _fields_ = (
        ("type_count", c_uint32),
        ("types", c_uint32 * 64),
        ("heap_count", c_uint32),
        ("heaps", _Heap * 16),
    )


def find_adapter() -> Adapter | None:
    """Return the device that WebGPU will choose, or None if no driver offers one.

    Raises:
        OSError: If Vulkan's loader is not installed.
    """
    vulkan = ctypes.CDLL(LOADER)
    application = _ApplicationInfo(type=_APPLICATION_INFO, api_version=_VULKAN_1_1)
    info = _InstanceInfo(type=_INSTANCE_CREATE_INFO, application=ctypes.addressof(application))
    instance = c_void_p()
    if vulkan.vkCreateInstance(byref(info), None, byref(instance)):
        return None
    try:
        count = c_uint32(_MOST_DEVICES)
        handles = (c_void_p * _MOST_DEVICES)()
        if vulkan.vkEnumeratePhysicalDevices(instance, byref(count), handles) or not count.value:
            return None
        ranked = [_describe(vulkan, c_void_p(handle)) for handle in handles[: count.value]]
    finally:
        vulkan.vkDestroyInstance(instance, None)
    _, best = min(ranked, key=lambda pair: pair[0])
    return best


def _describe(vulkan: ctypes.CDLL, device: c_void_p) -> tuple[int, Adapter]:
    """Return a device's place in WebGPU's preference, and the device."""
    driver = _DriverProperties(type=_DRIVER_PROPERTIES)
    properties = _Properties(type=_PROPERTIES_2, next=ctypes.addressof(driver))
    vulkan.vkGetPhysicalDeviceProperties2(device, byref(properties))
    memory = _Memory()
    vulkan.vkGetPhysicalDeviceMemoryProperties(device, byref(memory))
    sizes = [heap.size for heap in memory.heaps if heap.flags & _DEVICE_LOCAL]
    adapter = Adapter(
        name=properties.name.decode(),
        driver=f"{driver.name.decode()} {driver.info.decode()}".strip(),
        memory=max(sizes, default=0),
        is_software=properties.device_type == _SOFTWARE,
    )
    return _PREFERENCE.index(properties.device_type), adapter
