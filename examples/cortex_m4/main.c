/* Predicts the cases that qemu has put in flash, and prints a line of hexadecimal words for each. */
#include <stdint.h>
#include <string.h>

#include "model.h"

#define FPU_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define TIMER ((volatile uint32_t *)0x40000000) /* control, value, reload. It counts down. */
#define UNTOUCHED 0xDEADBEEF

enum { PRINT = 0x04, STOP = 0x18, STOP_WELL = 0x20026, STOP_BADLY = 0x20023 };

extern uint32_t stack_bottom[], stack_top[], data_start[], data_end[], data_image[], bss_end[];
extern const struct { uint32_t count; float inputs[][MODEL_INPUTS]; } cases;

/* A request to the debugger, which here is qemu. */
static void semihost(uint32_t request, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = request;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void print_word(uint32_t word, char end)
{
    char text[10] = {[8] = end};
    for (int i = 7; i >= 0; i--, word >>= 4) text[i] = "0123456789abcdef"[word & 15];
    semihost(PRINT, (uintptr_t)text);
}

static __attribute__((noinline)) void predict_all(void)
{
    static float output[MODEL_OUTPUTS];
    for (uint32_t n = 0; n < cases.count; n++) {
#if INPUT_IN_RAM
        static float input[MODEL_INPUTS];
        memcpy(input, cases.inputs[n], sizeof input);
#else
        const float *input = cases.inputs[n];
#endif
        TIMER[1] = UINT32_MAX;
        model_predict(input, output);
        const uint32_t ticks = UINT32_MAX - TIMER[1];

        for (int i = 0; i < MODEL_OUTPUTS; i++) {
            uint32_t bits;
            memcpy(&bits, &output[i], sizeof bits);
            print_word(bits, ' ');
        }
        const uint32_t *deepest = stack_bottom;
        while (*deepest == UNTOUCHED) deepest++;
        print_word(ticks, ' ');
        print_word(4 * (stack_top - deepest), '\n');
    }
}

static void reset(void)
{
    uint32_t *in_use;
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    FPU_ACCESS |= 0xF << 20;
    __asm__ volatile("dsb; isb");
    memcpy(data_start, data_image, 4 * (data_end - data_start));
    memset(data_end, 0, 4 * (bss_end - data_end));
    for (volatile uint32_t *word = stack_bottom; word < in_use; word++) *word = UNTOUCHED;
    TIMER[2] = UINT32_MAX;
    TIMER[0] = 1;
    predict_all();
    semihost(STOP, STOP_WELL);
}

static void fault(void) { semihost(STOP, STOP_BADLY); }

static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors __attribute__((section(".vectors"), used)) = {stack_top, {reset, fault, fault}};
