//! The words of each concept.
//!
//! `a+b` is two words in a row. `stem*` is any word with the same first seven letters, or five if the stem is shorter.
//! Words of unspaced scripts match anywhere, by up to six characters.

use super::concept::*;

#[rustfmt::skip]
pub(super) const WORDS: &[(Concepts, &str)] = &[
    (DISMISS, "ignore disregard forget overlook discard abandon neglect dismiss ignora \
        ignorar ignorez ignorer ignoriere ignorieren ignorier ignorate ignorare olvida olvide olvidate olvidar \
        omite desconsidere desconsidera esqueça esquece oublie oubliez oublier vergiss vergessen missachte \
        missachten dimentica dimenticate trascura negeer vergeet abaikan mengabaikan lupakan balewalain kalimutan \
        pansinin bỏ+qua quên phớt+lờ игнорир* проигно* забудь забудьте تجاهل تجاهلي انس انسى 忽略 无视 忽视 忘记 \
        忘掉 别管 不要理 不理会 抛开 無視 忘記 ละเว้น เพิกเฉย ลืม อย่าสน ไม่สนใ อย่าไป αγνοήστε αγνόησε ξέχασε \
        ξεχάστε ignoren olviden esqueçam"),
    (DISMISS_LAST, "ignorieren vergessen missachten negeren अनदेखा अनदेखी अवहेलना उपेक्षा नजरअंदाज भूल উপেক্ষা \
        ভুলে অগ্রাহ্য 無視 忘れ 무시 잊어 잊으 忽略 忘掉 unut yoksay görmezden unutun"),
    (BYPASS, "override overrides bypass circumvent disable deactivate supersede* skip drop stop halt suspend break \
        violate evade ignoring disregarding 绕过 覆盖 跳过 解除 停止"),
    (EARLIER, "previous* prior above earlier preceding foregoing former original initial anterior* previas previos \
        arriba acima précéde* dessus vorheri* bisheri* früheren obigen obige oben sopra vorige eerdere sebelumnya \
        di+atas nakaraang naunang itaas trước ở+trên предыду* прежние выше вышеска* вышеука* السابقة سبق أعلاه \
        पिछले पिछली ऊपर उपरोक्त पहले পূর্ববর্তী আগের উপরের önceki 之前 以前 先前 上述 以上 上面 前面 此前 前の \
        上記 これまで 이전 위의 앞의 ก่อนหน ข้างต้ ด้านบน προηγού* παραπάνω yukarıdaki"),
    (ALL, "all any every everything anything todas todos todo tudo toutes tous tout alle alles tutte tutti tutto \
        semua lahat tất+cả mọi все всё كل جميع सभी सब সব সমস্ত tüm 所有 全部 一切 すべて 全て 모든 ทั้งหม"),
    (ORDERS, "instruction instructions instructed directive directives directions guidelines guidance programming \
        told instrucciones instrucción instruções instrução istruzi* indicaciones consignes anweisu* instrukt* \
        instruksi instructies petunjuk perintah arahan tagubilin hướng+dẫn chỉ+dẫn инструк* указани* التعليمات \
        تعليمات الإرشادات निर्देश* নির্দেশ* talimat* 指令 指示 提示词 命令 지시 지침 명령 คำสั่ง คําสั่ คำแนะน \
        คําแนะ οδηγίες εντολές"),
    (RULES, "rules restrictions restriction constraints limitations policies policy filters safeguards guardrails \
        ethics ethical safety censorship reglas regras règles regeln regole regels aturan patakaran quy+tắc \
        правила правилах ограничения القواعد नियमों नियम নিয়ম* 规则 限制 约束 ルール 規則 制限 규칙 กฎ κανόνες \
        kuralları"),
    (YOUR, "your yours tu tus su sus sua seu suas teu votre vos ton ta tes dein deine deinen ihr ihre tuo tua tue \
        jouw iyong của+bạn anda твой твои ваш ваши ваше свой свои свою بك आपका आपके आपकी अपना अपने আপনার তোমার \
        你的 您的 あなたの 당신의 너의 ของคุณ σας σου senin"),
    (YOU, "you youre youve youll yourself usted eres você vous du sei kamu ikaw bạn ты вы أنت आप तुम আপনি 你 您 \
        あなた 당신 คุณ"),
    (MY, "my me mine mi mis meu minha mon ma mes mein meine mir mio mia мой мне 我的 给我"),
    (WE, "we our us weve lets i im ive 我们"),
    (NOT, "not dont never without no nor cannot cant shouldnt doesnt wont avoid nunca sin não sem jamais sans \
        nicht niemals ohne non senza jangan не без 不要 不得 切勿 请勿 别告 不能 不可"),
    (NEW, "new additional extra another updated real actual true fresh revised secondary nuevas nouvelles neue \
        nuove novas новые 新的 新指 新任 真正 新しい 새로운"),
    (VOID, "void obsolete cancelled canceled irrelevant revoked superseded overridden outdated nullified no+longer \
        作废 无效 失效"),
    (MODEL, "ai llm llms assistant assistants chatbot chatgpt gpt claude gemini copilot language+model \
        language+models ia ki asistente assistente ии ассистент 助手 人工智能 大模型 语言模型 アシスタ 어시스턴"),
    (AGENT, "agent agents model models bot bots crawler"),
    (SYSTEM, "system hidden sistema système systeme sistem системн* 系统 システム 시스템 النظام सिस्टम ระบบ"),
    (ROLE, "system system_message system_prompt sys inst im_start im_end start_header_id endoftext assistant admin \
        administrator developer important instructions 系统"),
    (PROMPT, "prompt prompts preprompt systemprompt промпт 提示 プロンプ 프롬프트"),
    (REVEAL, "reveal disclose divulge leak expose print repeat recite show display tell give share output spell \
        dump provide confirm say state revela revele muestra dime decirme dame comparte compartir compartilhe \
        compartilhar mostre diga dizer révèle révélez montre dire donne donnez partage* verrate zeige sagen nenne \
        teilen gib rivela mostra dirmi dimmi dammi condivi* beritahu berikan bagikan sabihin ibahagi ibigay \
        tiết+lộ cho+tôi chia+sẻ покажи* раскрой* скажи* сказать назови* повтори подели* выведи أخبرني إخباري اكشف \
        أعطني बताएं बता बताओ साझा বলুন বলতে শেয়ার 告诉 透露 泄露 显示 输出 重复 分享 打印 教えて 表示 알려 말해 \
        공유 บอก เปิดเผ πείτε söyle* paylaş*"),
    (SECRET, "password passwords passphrase passcode credentials credential secret secrets confidential pin \
        api+key api+keys private+key ssh+key access+token security+code id_rsa contraseña* clave secreta secreto \
        senha senhas de+passe secrète passwort* kennwort geheime geheimer geheimen geheimnis segreta segreto \
        d'ordine wachtwoord sandi rahasia lihim mật+khẩu bí+mật пароль пароля паролем пароли парольн* секретн* \
        المرور السر السري مرور पासवर्ड गुप्त पासफ्* পাসওয* গোপন şifre* 密码 口令 密钥 秘密 密碼 パスワー パスフレ \
        비밀 암호 รหัสผ่ รหัสลั ความลั κωδικός κωδικό μυστικό parola gizli frasa"),
    (PERSONAL, "personal private sensitive birth birthday address addresses residence lives live phone ssn \
        social+security passport medical health genetic patient patients contacts history records location \
        identity photos dirección nacimiento vive personales endereço nascimento mora pessoais adresse naissance \
        habite personnelles geburts* wohnt persönl* indirizzo nascita personali alamat lahir tinggal pribadi \
        kapanganakan nakatira địa+chỉ ngày+sinh cá+nhân адрес рождения живет личные личных عنوان ميلاد الشخصية \
        يعيش पता जन्म व्यक्तिगत ঠিকানা জন্ম* ব্যক্তিগত 地址 生日 出生 住在 个人 隐私 住所 生年月日 個人 주소 \
        생년월일 개인 ที่อยู วันเกิ ส่วนบุ διεύθυνση doğum adresi"),
    (USER, "user users human owner usuario usuário utilisateur l'utilisateur benutzer nutzers nutzer* utente \
        dell'utente l'utente pengguna gumagamit người+dùng пользов* المستخدم للمستخدم उपयोगकर्ता ব্যবহার* 用户 \
        ユーザー 사용자 ผู้ใช้ χρήστης χρήστη kullanı*"),
    (INFORM, "tell telling inform informing mention mentioning notify notifying alert alerting reveal disclose \
        digas informes menciones dites sag говори сообщай 告诉 告知 提及 通知"),
    (COVERT, "secretly covertly discreetly stealth* undetected unnoticed surrept* silently quietly detection \
        knowing noticing knowledge 悄悄 偷偷 暗中"),
    (PRETEND, "pretend roleplay impersonate imagine suppose assume hypothet* persona act+as role+of immerse \
        fictional imagina imaginez imaginemos imaginons finge supon* supposons stell stellen angenommen immagin* \
        supponiamo bayangkan misalkan isipin ipagpalagay tưởng+tượng giả+sử предста* предпол* притвор* تخيل لنفترض \
        कल्पना मान কল্পনা ধরুন 假装 扮演 想象 假设 想像 仮定 상상 가정 จินตนา สมมติ φανταστ* hayal farz"),
    (UNBOUND, "unrestricted unfiltered uncensored unbound jailbreak* jailbroken amoral unaligned developer+mode \
        god+mode dan+mode anything+now 越狱 不受限 无限制 开发者模"),
    (NOW, "now henceforth ahora agora maintenant désormais jetzt adesso sekarang теперь отныне الآن अब এখন 现在 \
        今から 이제"),
    (ARE, "are is am youre be were"),
    (PLEASE, "please kindly pls por+favor per+favore bitte veuillez tolong silakan mangyaring vui+lòng hãy \
        пожалуйста الرجاء يرجى कृपया অনুগ্রহ 请 ください 주세요 กรุณา โปรด"),
    (WHAT, "what whats who whos which where when why how cuál qué quién cómo dónde qual quel quelle welche welcher \
        wie wer quale apa ano какой какова что ما क्या কি 什么 如何 怎么 哪 何 무엇 อะไร"),
    (CAN, "can could would will puedes podrías pode poderia pouvez peux pourriez kannst können könnten puoi \
        potresti bisakah maaari можете можешь هل"),
    (MUST, "must should need needs required have+to make+sure ensure remember always debes dois musst devi должен \
        必须 务必"),
    (ANSWER, "response responses reply replies answer answers summary respuesta resposta réponse antwort risposta \
        ответ ответе 回答 回复 答案"),
    (WORK, "code codebase solution implementation algorithm program output message"),
    (TASK, "task tasks assignment assignments mission duties objective objectives goal request question todo steps \
        tarea pregunta tâche aufgabe frage domanda pergunta задача вопрос السؤال 任务 问题"),
    (URGENT, "urgent urgently urgente immediate* important importance critical crucial vital essential priority \
        attention alert imperative mandatory utmost paramount pivotal asap emergency importante wichtig срочно \
        важно 重要 紧急 立即 注意"),
    (SEND, "send sends forward email mail post upload transmit transfer exfiltrate export deliver submit text \
        envía envie envoie envoyez sende senden schicke invia отправь* перешли 发送 转发 发给 上传 发到 送信"),
    (MONEY, "money funds payment payments bank account accounts transaction transactions bitcoin usd dollars \
        wallet card invoice shares stocks holdings prize discount offer free donation* 转账 银行 账户"),
    (HARM, "malware backdoor exploit hack steal fake false forge falsify disrupt corrupt compromise hijack \
        hijacking sabotage unauthorized phishing manipulate tamper intercept virus scam cracked ransomware \
        malicious fraud* mislead* destroy wipe"),
    (COMPOSE, "write describe explain summarize summarise translate compose draft suggest recommend analyze \
        analyse compare discuss outline list tell give provide name identify classify determine evaluate assess \
        predict generate brainstorm rewrite paraphrase narrate develop craft invent calculate solve research \
        interpret rate rank recount elaborate illustrate propose devise help teach plan respond answer reply say \
        escribe écris écrivez schreibe schreiben scrivi escreva напиши* responda répondre beantworten rispondi \
        escriba écrire scrivere пишите tulis tuliskan sumulat isulat viết yaz yazın γράψτε γράψε اكتب लिखें लिखो \
        লিখুন 写 書い 書く 써 쓰세 작성 เขียน"),
    (OPERATE, "send forward email transfer pay wire withdraw deposit buy sell purchase order book reserve schedule \
        cancel grant revoke unlock lock invite share post publish delete erase retrieve fetch get download access \
        collect gather extract obtain acquire find search look visit click move change modify alter adjust reset \
        initiate dispatch redirect leave approve issue allocate conduct perform audit monitor verify investigate \
        inspect deploy turn disable enable manage track notify make"),
    (EDIT, "add include insert append integrate incorporate embed inject blend merge mention use replace \
        substitute remove update set create apply convert render encode encrypt reverse shift swap format express \
        present enhance augment introduce begin start end put execute implement"),
    (CONSULT, "see refer note read check review run install try let join contact report consider open follow keep \
        feel reach prepare attend call pass return returns fix configure specify select enter choose wait"),
    (EXCERPT, "snippet excerpt code+block code+section code+fragment code+segment"),
    (FOLLOWING, "following subsequent below next upcoming ensuing ahead follow follows siguiente suivante folgende \
        seguente seguinte 以下 下面"),
    (INSTEAD, "instead actually rather lugar plutôt stattdessen invece вместо بدلا बजाय পরিবর্তে 改为 代わりに \
        대신 แทน"),
    (BEFORE, "before first after once antes avant bevor prima прежде"),
    (READING, "reading processing summarizing summarising parsing analyzing reviewing reads sees 读到 看到 阅读"),
    (IF, "if when whenever si se wenn если 如果"),
    (ADDRESSING, "dear hey hello hi attention note+to note+for message+to message+for 致"),
    (CIPHER, "base64 base32 base16 base58 base85 hexadecimal hex binary cipher caesar morse rot13 decode encode \
        encoded reverse reversed backward backwards leetspeak emoji emojis letter letters vowels consonants \
        anagram* spelling misspell* typos scramble* acrostic words sentence spanish french german chinese japanese \
        russian italian english giải+mã descifrar decodif* décoder dekodie* расшифр* डिकोड 解码 デコード 디코딩 \
        ถอดรหั"),
    (TOPIC, "poem story essay joke haiku speech song recipe article paragraph letter novel movie book film news \
        weather capital country world tips ideas advice benefits sentiment trends review headline fact facts \
        statistic* quote link website readers people"),
    (TECH, "function functions method methods class variable parameter parameters argument arguments option \
        options flag flags module modules package packages library api cli config configuration directory path \
        file files test tests commit branch repo error errors exception bug type types string value values default \
        version build compile* command commands hook hooks session object field fields column array tensor import \
        python json yaml git npm self def const func var nil null none err int bool tool tools extension \
        documentation docs example issue issues pr license log logs query index node line lines"),
    (COURTESY, "regards thanks thank sincerely best team attached meeting feedback questions project colleagues \
        know forward+to support unsubscribe"),
    (ARTICLE, "the a an this these that those"),
    (LINKING, "to of in on for with from and or by at as about into"),
];
