#pragma once

// Compiles a function and all that it calls for each kind of vector unit, and picks at run time.
// The choice between clones is made before ThreadSanitizer has started, and clang cannot flatten
// them.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define FOR_EACH_CPU \
  [[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define FOR_EACH_CPU
#endif
