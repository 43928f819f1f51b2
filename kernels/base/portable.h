/* For the few functions that every back end must compute alike, and so shares as source. */
#ifndef ETUDE_BASE_PORTABLE_H
#define ETUDE_BASE_PORTABLE_H

#ifdef __CUDACC__
#define ETUDE_PORTABLE static inline __host__ __device__
#else
#define ETUDE_PORTABLE static inline
#endif

#endif
