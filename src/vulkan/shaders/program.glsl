/* Runs the steps of a map. They are specialization constants, so once the driver has unrolled the
 * loop, only the functions that they name are left and the registers are plain variables.
 *
 * The includer defines the type `Register`, and the two functions that are declared here. */

Register immediate(number bits);
Register apply(uint fn, uint argument, uint result, Register a, Register b, Register c);

OPERAND(MAP_0, OPERAND_MAP + 0);
OPERAND(MAP_1, OPERAND_MAP + 1);
OPERAND(MAP_2, OPERAND_MAP + 2);
OPERAND(MAP_3, OPERAND_MAP + 3);
OPERAND(MAP_4, OPERAND_MAP + 4);
OPERAND(MAP_5, OPERAND_MAP + 5);
uint MAP_OPERANDS[PT_MAP_OPERANDS] = {MAP_0, MAP_1, MAP_2, MAP_3, MAP_4, MAP_5};

#define STEP(name, n) layout(constant_id = CONSTANT_FIRST_STEP + n) const uint name = 0
STEP(STEP_0, 0);
STEP(STEP_1, 1);
STEP(STEP_2, 2);
STEP(STEP_3, 3);
STEP(STEP_4, 4);
STEP(STEP_5, 5);
STEP(STEP_6, 6);
STEP(STEP_7, 7);
STEP(STEP_8, 8);
STEP(STEP_9, 9);
STEP(STEP_10, 10);
STEP(STEP_11, 11);
uint STEPS[PT_MAP_STEPS] = {STEP_0, STEP_1, STEP_2, STEP_3, STEP_4,  STEP_5,
                            STEP_6, STEP_7, STEP_8, STEP_9, STEP_10, STEP_11};
layout(constant_id = CONSTANT_STEP_COUNT) const int STEP_COUNT = 0;

/* With no steps, the result is the first operand. */
Register run_program(Register operands[PT_MAP_OPERANDS])
{
    Register registers[PT_MAP_REGISTERS], last = operands[0];
    [[unroll]] for (int i = 0; i < PT_MAP_OPERANDS; i++)
        registers[i] = operands[i];
    [[unroll]] for (int i = 0; i < PT_MAP_IMMEDIATES / 2; i++) {
        registers[PT_MAP_FIRST_IMMEDIATE + 2 * i] = immediate(immediates[i].xy);
        registers[PT_MAP_FIRST_IMMEDIATE + 2 * i + 1] = immediate(immediates[i].zw);
    }
    [[unroll]] for (int i = 0; i < STEP_COUNT; i++) {
        uint step = STEP_COUNT == 1 ? STEP_0 : STEPS[i]; /* One step needs no unrolling. */
        last = apply(step & 127, step >> STEP_ARGUMENT & 31, step >> STEP_RESULT,
                     registers[step >> STEP_A & 31], registers[step >> STEP_B & 31],
                     registers[step >> STEP_C & 31]);
        registers[PT_MAP_FIRST_STEP + i] = last;
    }
    return last;
}
