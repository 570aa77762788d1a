// Fuzzes the .npy decoder.
#include "io/npy.h"
#include "tests/fuzz/fuzz.h"

void convc::fuzz_input(std::string_view input) {
    const Array array = decode_npy(input);
    check_invariant("an array round-trips through .npy", [&] {
        const std::string file = encode_npy(array);
        const Array decoded = decode_npy(file);
        return decoded.shape == array.shape && decoded.elements.count() == array.elements.count() &&
               (array.elements.type() == ElementType::bf16 || decoded.elements == array.elements);
    });
}
