"""Writes the pretrained ResNet-18 to resnet18.onnx, and one image's logits to resnet18.npz.

usage: export_resnet.py IMAGE
"""

import sys

import numpy as np
import timm
import torch
from PIL import Image

if len(sys.argv) != 2:
    raise SystemExit(__doc__)
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
image = prepare(Image.open(sys.argv[1]).convert("RGB"))[None]

torch.onnx.export(model, (image,), "resnet18.onnx", input_names=["x"], dynamo=False)
with torch.no_grad():
    np.savez("resnet18.npz", x=image.numpy(), y=model(image).numpy())
