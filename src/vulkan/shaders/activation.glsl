/* A short map of one float, for a join that has more epilogues than its own. The steps and the
 * immediates are options. Needs real.glsl. */

#define ACTIVATION(n, first)                                                                       \
    OPTION(COUNT_##n, first + ACTIVATION_COUNT, 0);                                                \
    OPTION(STEP_##n##_0, first + ACTIVATION_STEPS + 0, 0);                                         \
    OPTION(STEP_##n##_1, first + ACTIVATION_STEPS + 1, 0);                                         \
    OPTION(STEP_##n##_2, first + ACTIVATION_STEPS + 2, 0);                                         \
    OPTION(STEP_##n##_3, first + ACTIVATION_STEPS + 3, 0);                                         \
    OPTION(NUMBER_##n##_0, first + ACTIVATION_IMMEDIATES + 0, 0);                                  \
    OPTION(NUMBER_##n##_1, first + ACTIVATION_IMMEDIATES + 1, 0);                                  \
    OPTION(NUMBER_##n##_2, first + ACTIVATION_IMMEDIATES + 2, 0);                                  \
    OPTION(NUMBER_##n##_3, first + ACTIVATION_IMMEDIATES + 3, 0);                                  \
    vec4 activate_##n(vec4 values)                                                                 \
    {                                                                                              \
        return activate(values, COUNT_##n,                                                         \
                        ivec4(STEP_##n##_0, STEP_##n##_1, STEP_##n##_2, STEP_##n##_3),             \
                        ivec4(NUMBER_##n##_0, NUMBER_##n##_1, NUMBER_##n##_2, NUMBER_##n##_3));    \
    }

vec4 activate(vec4 values, int count, ivec4 steps, ivec4 numbers)
{
    float registers[PT_MAP_REGISTERS];
    [[unroll]] for (int i = 0; i < 4; i++)
        registers[PT_MAP_FIRST_IMMEDIATE + i] = intBitsToFloat(numbers[i]);
    [[unroll]] for (int n = 0; n < 4; n++) {
        registers[0] = values[n];
        [[unroll]] for (int i = 0; i < count; i++)
            values[n] = registers[PT_MAP_FIRST_STEP + i] =
                apply_real(steps[i] & 127, registers[steps[i] >> STEP_A & 31],
                           registers[steps[i] >> STEP_B & 31], registers[steps[i] >> STEP_C & 31]);
    }
    return values;
}
