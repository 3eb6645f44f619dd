"""Has a language model answer several prompts at once. They share each step of the model."""

import argparse
from concurrent.futures import ThreadPoolExecutor

import onnxjit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="as onnxruntime-genai's builder or optimum writes it")
    parser.add_argument("prompts", nargs="+", metavar="prompt")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add (default: 40)")
    arguments = parser.parse_args()

    model = onnxjit.Generator(arguments.folder)

    def answer(prompt: str) -> str:
        conversation = onnxjit.Generator(model)
        if conversation.has_chat_template:
            return "".join(conversation.chat(prompt, max_tokens=arguments.tokens))
        return prompt + "".join(conversation.generate(prompt, max_tokens=arguments.tokens))

    with ThreadPoolExecutor(8) as pool:
        for text in pool.map(answer, arguments.prompts):
            print(text)


if __name__ == "__main__":
    try:
        main()
    except (OSError, onnxjit.Error) as error:
        raise SystemExit(f"error: {error}") from None
