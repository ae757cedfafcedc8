// Screening with a standalone file and no Python: node screen.js cupdisc.onnx PHOTO...
import sharp from "sharp";

// ONNX Runtime reports its use to Microsoft unless this is set before it is loaded.
process.env.ORT_DISABLE_TELEMETRY = "1";
const { InferenceSession, Tensor } = await import("onnxruntime-node");

// As in the file's `codes` metadata, which ONNX Runtime's JavaScript API cannot read.
const STATUS = ["retake", "measured"];
const ADVICE = ["ungradable", "routine", "refer"];
const EYE = [null, "right", "left"];
const REASON = [
  null, "no_disc", "not_fundus", "disc_cut_off", "too_small", "too_dark", "too_bright",
  "out_of_focus", "too_compressed", "altered", "sideways", "two_discs", "no_colour",
  "networks_disagree",
];

// Upright, 8-bit RGB with no alpha, and with the colours as the camera stored them.
async function readFrame(file) {
  const { data, info } = await sharp(file, { ignoreIcc: true })
    .rotate()
    .removeAlpha()
    .toColourspace("srgb")
    .raw()
    .toBuffer({ resolveWithObject: true });
  return new Tensor("uint8", data, [info.height, info.width, 3]);
}

async function screen(session, file) {
  const outputs = await session.run({ frame: await readFrame(file) });
  const value = (name) => outputs[name].data[0];
  return {
    status: STATUS[value("status")],
    reason: REASON[value("reason")],
    advice: ADVICE[value("advice")],
    eye: EYE[value("eye")],
    // On a retake these are NaN, which JSON writes as null.
    ...Object.fromEntries(["vcdr", "vcdr_low", "vcdr_high", "risk"].map((n) => [n, value(n)])),
  };
}

const [model, ...files] = process.argv.slice(2);
if (!files.length) {
  console.error("usage: node screen.js FILE.onnx PHOTO...");
  process.exit(2);
}
const session = await InferenceSession.create(model);
for (const file of files) {
  const row = await screen(session, file).catch((error) => {
    process.exitCode = 1;
    return { status: "error", reason: error.message, advice: "ungradable" };
  });
  console.log(JSON.stringify({ file, ...row }));
}
