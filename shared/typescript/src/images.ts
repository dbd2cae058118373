/** Taking a result's images out of its text, so that a model can be shown them as images. */

import { isObject, parse, restringify } from "./json.js";

// OpenAI and Anthropic take these four, and refuse a whole request that holds another.
const MEDIA_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** `output` with no base64 left in its `attachments`, and the images that were among them. */
export function textAndImages(output: string) {
  const images: { mediaType: string; data: string }[] = [];
  const body = parse(output);
  if (!(isObject(body) && Array.isArray(body.attachments))) return { text: output, images };
  for (const attachment of body.attachments.filter(isObject)) {
    const [holder, key] =
      attachment.type === "resource" ? [attachment.resource, "blob"] : [attachment, "data"];
    const isBinary = ["image", "audio", "resource"].includes(String(attachment.type));
    if (!(isBinary && isObject(holder) && typeof holder[key] === "string")) continue;
    const mediaType = String(holder.mimeType);
    const data = holder[key].replace(/\s/g, "");
    const isImage =
      MEDIA_TYPES.includes(mediaType) && data.length % 4 === 0 && /^[a-z\d+/]+={0,2}$/i.test(data);
    if (isImage) images.push({ mediaType, data });
    delete holder[key];
    holder.note = isImage ? `Shown as image ${images.length}` : "Cannot be shown to a model";
  }
  return { text: restringify(body), images };
}
