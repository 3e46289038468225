//! Any bytes as one message in a sound MCAP file. The first byte picks its type and encoding.

#![no_main]

const TYPES: [&str; 6] = [
    "sensor_msgs/msg/LaserScan",
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/CompressedImage",
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "tf2_msgs/msg/TFMessage",
];

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

fn record(opcode: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&[opcode][..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, message)) = bytes.split_first() else { return };
    let datatype = TYPES[usize::from(choice / 2) % TYPES.len()];
    let (encoding, one) = (["ros1", "cdr"][usize::from(choice % 2)], &[1, 0]);
    let schema = record(3, &[one, &text(datatype), &text(""), &text("")]);
    let channel = record(4, &[one, one, &text("/tf"), &text(encoding), &text("")]);
    let message = record(5, &[one, &[0; 20], message]);
    essai_fuzz::read(&[&b"\x89MCAP0\r\n"[..], &schema, &channel, &message].concat());
});
