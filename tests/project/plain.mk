# Written for Clang.
CFLAGS = -O2 -MMD -MP -fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target -march=sm_80
LDFLAGS = $(CFLAGS)
main: main.o sum.o weight.o
-include *.d
