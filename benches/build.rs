//! Compiles the peers at their best: -O3, for this CPU.

fn peer(file: &str) -> cc::Build {
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++17")
        .opt_level(3)
        .debug(false)
        .flag("-march=native")
        .define("NDEBUG", None)
        .warnings_into_errors(true)
        .include("../cpp_examples/support")
        .include("../include")
        .file(format!("peers/{file}"));
    build
}

fn main() {
    println!("cargo::rerun-if-changed=peers");
    println!("cargo::rerun-if-changed=../include");
    println!("cargo::rerun-if-changed=../cpp_examples/support/baseline.hpp");
    peer("top_k.cpp")
        .define("PEER_TOP_K", "peer_top_k")
        .compile("peer_top_k");
    peer("top_k.cpp")
        .define("PEER_TOP_K", "peer_top_k_fast_math")
        .flag("-ffast-math")
        .compile("peer_top_k_fast_math");
    peer("read.cpp")
        .flag_if_supported("-mprefer-vector-width=512")
        .compile("peer_read");
    peer("json.cpp").compile("peer_json");

    println!("cargo::rerun-if-env-changed=LLAMA_PREFIX");
    let llama = std::env::var("LLAMA_PREFIX").expect("LLAMA_PREFIX is not set; `./run` sets it");
    peer("sampling.cpp")
        .include(format!("{llama}/include"))
        .compile("peer_sampling");
    println!("cargo::rustc-link-search={llama}/lib");
    println!("cargo::rustc-link-lib=llama");
    // libllama has no search path for ggml, and only the older kind of path is inherited.
    println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,{llama}/lib");
}
