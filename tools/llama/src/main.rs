//! Prints the install prefix of the bundled llama.cpp.

fn main() {
    println!("{}", env!("LLAMA_PREFIX"));
}
