AM_CFLAGS = $(OPENMP_CFLAGS)
lib_LTLIBRARIES = libsum.la
libsum_la_SOURCES = sum.c weight.c
# libtool links C++ with `-nostdlib`.
nodist_EXTRA_libsum_la_SOURCES = app.cpp
bin_PROGRAMS = main
main_SOURCES = main.c
main_LDADD = libsum.la
