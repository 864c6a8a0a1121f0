"""The dump lab: real kernels under QEMU, their dumps and what they said of themselves. See docs/lab.md."""
