//! A client on the crate `ort`.

use std::time::Instant;

use ort::{inputs, session::Session, value::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let environment = ort::init().with_telemetry(false).build()?;
    let mut session = Session::builder(&environment)?.commit_from_file(&arguments[1])?;
    let row = |numbers: Vec<i64>| Tensor::from_array(([1, 16], numbers));
    let (ids, mask, types) = (row((2000..2016).collect())?, row(vec![1; 16])?, row(vec![0; 16])?);
    let (mut times, mut result) = (Vec::new(), Vec::new());
    for _ in 0..arguments[2].parse()? {
        let start = Instant::now();
        let outputs = session
            .run(inputs!["input_ids" => &ids, "attention_mask" => &mask, "token_type_ids" => &types])?;
        result = outputs[0].try_extract_tensor::<f32>()?.1[..8].to_vec();
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    print!("{}", times[times.len() / 2]);
    result.iter().for_each(|number| print!(" {number}"));
    Ok(())
}
