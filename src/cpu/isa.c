/* The instruction sets, and which of them this processor has. */
#include "cpu/dots.h"

#include <string.h>

#if defined(PT_WITH_X86)
#include <cpuid.h>
#elif defined(PT_WITH_ARM) && defined(__linux__)
#include <sys/auxv.h>
#endif

#define DECLARE(isa)                                                                               \
    extern const pt_float_loops pt_float_loops_##isa;                                              \
    extern const pt_depthwise_loops pt_depthwise_loops_##isa;                                      \
    extern const pt_rescale_loops pt_rescale_loops_##isa;                                          \
    extern const pt_map_loops pt_map_loops_##isa;                                                  \
    extern const pt_row_loops pt_row_loops_##isa;                                                  \
    extern const pt_winograd_loops pt_winograd_loops_##isa;                                        \
    extern const pt_fourier_loops pt_fourier_loops_##isa;                                          \
    extern const pt_dot_loops pt_dot_loops_##isa;                                                  \
    extern const pt_stacked_loops pt_stacked_loops_##isa

/* An extension that adds only integer dot products shares the other loops of its base. */
#define LOOPS(base, isa)                                                                           \
    &pt_float_loops_##base, &pt_depthwise_loops_##base, &pt_rescale_loops_##base,                  \
        &pt_map_loops_##base, &pt_row_loops_##base, &pt_winograd_loops_##base,                     \
        &pt_fourier_loops_##base, &pt_dot_loops_##isa, &pt_stacked_loops_##isa

DECLARE(portable);

#ifdef PT_WITH_X86
DECLARE(avx2);
DECLARE(avxvnni);
DECLARE(avx512);
DECLARE(avx512vnni);
extern const pt_slice_loops pt_bfloat_loops_avx512, pt_paired_loops_avx512;

/* Every processor with these two has F16C as well. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/* Clang 14's __builtin_cpu_supports does not know it. */
static bool has_avxvnni(void)
{
    unsigned features, unused;
    return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features & bit_AVXVNNI;
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

static bool has_avx512vnni(void)
{
    return __builtin_cpu_supports("avx512vnni");
}

static bool has_avx512bf16(void)
{
    return __builtin_cpu_supports("avx512bf16");
}

/* Its adders are apart from its multipliers, and it loads two words for each vector that either
 * takes. Intel's share their ports, and Zen 5's would outrun its loads. */
static bool is_zen4(void)
{
    return __builtin_cpu_is("amdfam19h");
}
#endif

#ifdef PT_WITH_ARM
DECLARE(neon);
DECLARE(neondot);

static bool has_neondot(void)
{
#if defined(__ARM_FEATURE_DOTPROD) /* The whole build assumes it, as those for Apple's do. */
    return true;
#elif defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}
#endif

/* Each needs those before it, other than the optional ones. */
static const struct {
    pt_isa isa;
    bool (*is_present)(void); /* NULL if it always is. */
    bool is_optional;
} levels[] = {
    {{"portable", LOOPS(portable, portable)}, NULL},
#ifdef PT_WITH_X86
    {{"avx2", LOOPS(avx2, avx2)}, has_avx2},
    {{"avxvnni", LOOPS(avx2, avxvnni)}, has_avxvnni, .is_optional = true},
    {{"avx512", LOOPS(avx512, avx512)}, has_avx512},
    {{"avx512vnni", LOOPS(avx512, avx512vnni)}, has_avx512vnni},
    {{"avx512bf16", LOOPS(avx512, avx512vnni), .bfloats = &pt_bfloat_loops_avx512}, has_avx512bf16},
    {{"zen4", LOOPS(avx512, avx512vnni), .bfloats = &pt_bfloat_loops_avx512,
      .paired = &pt_paired_loops_avx512},
     is_zen4},
#endif
#ifdef PT_WITH_ARM
    {{"neon", LOOPS(neon, neon)}, NULL},
    {{"neondot", LOOPS(neon, neondot)}, has_neondot},
#endif
};

static pteron_status find_level(const char *name, size_t *level, pteron_error *err)
{
    char names[128] = "";
    for (*level = 0; *level < PT_COUNT(levels); ++*level) {
        if (strcmp(name, levels[*level].isa.name) == 0)
            return PTERON_OK;
        pt_append(names, sizeof names, "%s%s", *level ? ", " : "", levels[*level].isa.name);
    }
    return pt_fail(err, PTERON_BAD_ARGUMENT, "PTERON_ISA is '%s', wanted one of %s", name, names);
}

pteron_status pt_isa_choose(const char *cap, const pt_isa **out, pteron_error *err)
{
    size_t highest = PT_COUNT(levels) - 1;
    if (cap && *cap)
        PT_TRY(find_level(cap, &highest, err));
    for (size_t level = 0; level <= highest; level++) {
        if (!levels[level].is_present || levels[level].is_present())
            *out = &levels[level].isa;
        else if (!levels[level].is_optional)
            break;
    }
    return PTERON_OK;
}
