"""The models and programs that detect lines of text in one picture, and recognise them."""
