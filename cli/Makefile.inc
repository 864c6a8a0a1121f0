bin_PROGRAMS = inquest
inquest_LDADD = libinternal.la
inquest_SOURCES = cli/main.c
inquest_SOURCES += cli/options.c
inquest_SOURCES += cli/options.h
