# Each line is one parallel loop. With `device` in front it runs on the GPU.
x[i < 1000] = i / 4
y[i < 1000] = 1000 - i
print sum[i < 1000] x[i] + y[i]

device z[i < 1000] = 4 * x[i] + y[i]
device smooth[i < 1000] = (x[i - 1] + x[i + 1]) / 2
device print sum[i < 1000] z[i]
print sum[i < 1000] smooth[i] - x[i]
