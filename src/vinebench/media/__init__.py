"""Decoding images and video, mask files and tiling. Training and the robot share this code."""
