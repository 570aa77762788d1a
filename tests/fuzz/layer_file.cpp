// Fuzzes the layer file parser.
#include "spec/layer_file.h"
#include "tests/fuzz/fuzz.h"

void convc::fuzz_input(std::string_view input) {
    for (const NamedLayer &layer : parse_layer_file(input, "layers.txt"))
        check_invariant("a layer name is a C identifier", [&] { return make_c_identifier(layer.name) == layer.name; });
}
