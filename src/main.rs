fn main() {
    std::process::exit(esclusa::cli::main());
}
